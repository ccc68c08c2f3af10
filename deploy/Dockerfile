# Prometheus and Grafana with this folder's files. A mount would keep the modes of the clone, which
# the servers' users may be unable to read, and would hide the images' own files.

FROM prom/prometheus:v3.5.0 AS prometheus
COPY --chmod=755 prometheus /etc/prometheus

FROM grafana/grafana:12.3.1 AS grafana
COPY --chmod=755 grafana/provisioning /etc/grafana/provisioning
COPY --chmod=755 grafana/dashboards /etc/grafana/dashboards
