"""Read Avro receipts from Kafka, with a stock client. Prints one JSON receipt a line."""

import argparse
import json
import sys
from contextlib import closing, suppress
from datetime import datetime

from confluent_kafka import Consumer, KafkaException
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brokers", default="127.0.0.1:9092")
    parser.add_argument("--registry", default="http://127.0.0.1:8081")
    parser.add_argument("--prefix", default="bellwire")
    parser.add_argument("--group", help="consumer group; default: PREFIX.example")
    parser.add_argument("--count", type=int, help="exit after this many receipts")
    parser.add_argument("--timeout", type=int, help="fail after this many seconds without one")
    args = parser.parse_args()

    topic = f"{args.prefix}.receipts"
    context = SerializationContext(topic, MessageField.VALUE)
    deserialize = AvroDeserializer(SchemaRegistryClient({"url": args.registry}))
    consumer = Consumer(
        {
            "bootstrap.servers": args.brokers,
            "group.id": args.group or f"{args.prefix}.example",
            "auto.offset.reset": "earliest",
            # Receipts are written in transactions, and an aborted one never happened.
            "isolation.level": "read_committed",
            # A receipt counts as read only once it is printed.
            "enable.auto.offset.store": False,
        }
    )
    with closing(consumer), suppress(KeyboardInterrupt):
        consumer.subscribe([topic])
        printed = 0
        while args.count is None or printed < args.count:
            message = consumer.poll(args.timeout or -1)
            if message is None:
                sys.exit(f"no receipt on {topic} for {args.timeout} s, after {printed}")
            if message.error():
                raise KafkaException(message.error())
            receipt = deserialize(message.value(), context)
            print(json.dumps(receipt, default=datetime.isoformat), flush=True)
            consumer.store_offsets(message)
            printed += 1


if __name__ == "__main__":
    main()
