"""Put send requests on Kafka as Avro, with a stock client. Reads one JSON request a line."""

import argparse
import json
import sys
from pathlib import Path

from confluent_kafka import KafkaError, Message, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

SCHEMA = Path(__file__).resolve().parents[2] / "schemas" / "send_request.avsc"
MAX_UNACKNOWLEDGED = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brokers", default="127.0.0.1:9092")
    parser.add_argument("--registry", default="http://127.0.0.1:8081")
    parser.add_argument("--prefix", default="bellwire")
    parser.add_argument("--lane", choices=["urgent", "normal", "bulk"], default="normal")
    parser.add_argument("--schema", type=Path, default=SCHEMA, help="the schema to write with")
    parser.add_argument("--traceparent", help="a W3C trace context for Bellwire to continue")
    args = parser.parse_args()

    topic = f"{args.prefix}.send.{args.lane}"
    context = SerializationContext(topic, MessageField.VALUE)
    serialize = AvroSerializer(
        SchemaRegistryClient({"url": args.registry}),
        args.schema.read_text(encoding="utf-8"),
        # Refuse a misspelt field, which would otherwise be dropped.
        conf={"validate.strict.allow.default": True},
    )
    producer = Producer(
        {
            "bootstrap.servers": args.brokers,
            "enable.idempotence": True,
            # Bellwire partitions as Java clients do. Any other choice costs it a forwarding hop.
            "partitioner": "murmur2_random",
            "message.timeout.ms": 30_000,
        }
    )
    headers = {"traceparent": args.traceparent} if args.traceparent else None
    errors: list[KafkaError] = []

    def on_delivery(error: KafkaError | None, _message: Message) -> None:
        if error is not None:
            errors.append(error)

    try:
        for number, line in enumerate(sys.stdin, start=1):
            if not line.strip():
                continue
            try:
                request = json.loads(line)
                value = serialize(request, context)
                user = request["to"].get("user")
            except (ValueError, TypeError) as error:
                sys.exit(f"line {number} is not a send request: {error}")
            producer.produce(topic, value, key=user, headers=headers, on_delivery=on_delivery)
            producer.poll(0)
            if len(producer) >= MAX_UNACKNOWLEDGED:
                producer.flush()
            if errors:
                break
    finally:
        producer.flush()
    if errors:
        sys.exit(f"could not write to {topic}: {errors[0].str()}")


if __name__ == "__main__":
    main()
