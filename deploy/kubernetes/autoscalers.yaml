# One pod for each `threshold` notifications, up to one for each partition. Every api pod shows the
# whole cluster's backlog, hence the `max`. every-autoscaler.yaml has the rest.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: route
spec:
  scaleTargetRef:
    name: route
  minReplicaCount: 2
  maxReplicaCount: 12
  triggers:
    - type: prometheus
      metadata:
        threshold: "500000"
        query: >-
          sum(max by (stage, provider, lane, state) (bellwire_backlog{
          stage=~"intake|campaigns|route", state=~"waiting|in_flight|upcoming"}))
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: deliver-ios
spec:
  scaleTargetRef:
    name: deliver-ios
  minReplicaCount: 2
  maxReplicaCount: 12
  triggers:
    - type: prometheus
      metadata:
        threshold: "100000"
        query: >-
          sum(max by (stage, provider, lane, state) (bellwire_backlog{
          provider="ios", stage=~"campaigns|route|deliver", state=~"waiting|in_flight|upcoming"}))
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: deliver-android
spec:
  scaleTargetRef:
    name: deliver-android
  minReplicaCount: 2
  maxReplicaCount: 12
  triggers:
    - type: prometheus
      metadata:
        threshold: "100000"
        query: >-
          sum(max by (stage, provider, lane, state) (bellwire_backlog{
          provider="android", stage=~"campaigns|route|deliver", state=~"waiting|in_flight|upcoming"}))
---
# It carries nothing urgent, so a message can wait for a pod to start.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: deliver-mail
spec:
  scaleTargetRef:
    name: deliver-mail
  minReplicaCount: 0
  maxReplicaCount: 4
  triggers:
    - type: prometheus
      metadata:
        threshold: "5000"
        query: >-
          sum(max by (stage, provider, lane, state) (bellwire_backlog{
          provider="mail", stage=~"campaigns|route|deliver", state=~"waiting|in_flight|upcoming"}))
