apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, services.yaml, budget.yaml]

labels:
  - pairs: { app.kubernetes.io/name: headrace }
    includeSelectors: true

# A generated map's name has a hash of its content, so an edit rolls the workers.
configMapGenerator:
  - name: headrace-pipeline
    files: [pipeline.toml]
  - name: headrace-settings
    literals: ["HEADRACE_BROKER=kafka:9092"]
