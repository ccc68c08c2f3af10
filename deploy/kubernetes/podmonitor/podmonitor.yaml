apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: headrace
spec:
  # The alerts look for the job `headrace`.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: headrace }
  podMetricsEndpoints:
    - { port: http, interval: 15s }
