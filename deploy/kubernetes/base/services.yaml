# The page and the API. Any worker answers for all of them.
apiVersion: v1
kind: Service
metadata:
  name: headrace
spec:
  ports:
    - { name: http, port: 8000, targetPort: http }
---
# For Prometheus, which must scrape every worker, ready or not. The name has an address for each.
apiVersion: v1
kind: Service
metadata:
  name: headrace-workers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - { name: http, port: 8000, targetPort: http }
