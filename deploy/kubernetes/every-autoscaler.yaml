- op: add
  path: /spec/triggers/0/metadata/serverAddress
  value: http://prometheus.monitoring.svc:9090
# No answer must not pass for no work: it is a failure, and `fallback` applies.
- op: add
  path: /spec/triggers/0/metadata/ignoreNullValues
  value: "false"
- op: add
  path: /spec/fallback
  value: {failureThreshold: 3, replicas: 2, behavior: currentReplicasIfHigher}
- op: add
  path: /spec/pollingInterval
  value: 10
# Each change of size is a rebalance: go out in one step, and come back late.
- op: add
  path: /spec/advanced
  value:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          policies: [{type: Pods, value: 12, periodSeconds: 15}]
        scaleDown:
          stabilizationWindowSeconds: 300
