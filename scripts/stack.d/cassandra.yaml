cluster_name: bellwire-tests
num_tokens: 1
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
listen_address: 127.0.0.1
rpc_address: 127.0.0.1
storage_port: @gossip_port@
native_transport_port: @cassandra_port@
start_native_transport: true
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters: [{seeds: "127.0.0.1:@gossip_port@"}]
commitlog_sync: periodic
commitlog_sync_period: 10000ms
# Tests drop their keyspaces, and nobody wants them back.
auto_snapshot: false
# The default provider is a native library that is not among the Maven dependencies.
crypto_provider: {class_name: org.apache.cassandra.security.JREProvider}
