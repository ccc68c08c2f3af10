apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: headrace
spec:
  maxUnavailable: 1
  # While Kafka is down no worker is ready, and that must not keep a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: headrace }
