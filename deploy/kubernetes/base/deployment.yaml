apiVersion: apps/v1
kind: Deployment
metadata:
  name: headrace
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  # A worker that stands by is ready at once. This leaves time for it to fail on a shard.
  minReadySeconds: 10
  template:
    spec:
      # Kubernetes would set HEADRACE_PORT to the service's URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The pause below, and 30 s to write the last snapshots.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: headrace }
      containers:
        - name: worker
          image: headrace
          args: [run, /etc/headrace/pipeline.toml]
          envFrom:
            - configMapRef: { name: headrace-settings }
            - secretRef: { name: headrace }
          env:
            - { name: HEADRACE_HOST, value: 0.0.0.0 }
            # Named, so that no pod starts without it. Workers need it to ask each other.
            - name: HEADRACE_TOKEN
              valueFrom:
                secretKeyRef: { name: headrace, key: HEADRACE_TOKEN }
          ports:
            - { name: http, containerPort: 8000 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          # Not /readyz, which fails while Kafka is down. A restart would not help with that.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Every worker is unready for a moment in a rebalance. That must not empty the service.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 4
          lifecycle:
            # Requests still arrive until every node has heard that the pod is going.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: pipeline, mountPath: /etc/headrace, readOnly: true }
      volumes:
        - name: pipeline
          configMap: { name: headrace-pipeline }
