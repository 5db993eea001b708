apiVersion: v1
kind: Service
metadata:
  name: bellwire
spec:
  selector: {app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8470}
---
# Names every pod, ready or not, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: bellwire-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: bellwire}
  ports:
    - {name: http, port: 8470}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: api}
