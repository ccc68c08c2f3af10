# Simulated air conditioners -> Kafka -> headrace -> Prometheus -> Grafana.
#
#   docker compose up                       Grafana is at http://127.0.0.1:3000
#   docker compose up --build               after an edit of the pipeline, a rule or a dashboard
#   docker compose up --scale learner=3     up to four learners share the four shards
#   docker compose port learner 8000        where a learner's live page is
#   docker compose exec learner cat /var/lib/headrace/token     the token that the page asks for
name: headrace

x-headrace: &headrace
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    kafka: { condition: service_healthy }

x-checked: &checked
  start_period: 2m
  interval: 10s
  timeout: 10s

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    # tools/broker.py starts the tests' broker from these too.
    environment:
      CLUSTER_ID: aGVhZHJhY2UtbG9jYWwtMQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: "4"
      # The simulator never ends. Each partition keeps its newest 256 MiB, and one segment more.
      # Age deletes nothing, so a stack that was down for weeks still has what it had not read.
      KAFKA_LOG_RETENTION_MS: "-1"
      KAFKA_LOG_RETENTION_BYTES: "268435456"
      KAFKA_LOG_SEGMENT_BYTES: "67108864"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_TRANSACTION_ABORT_TIMED_OUT_TRANSACTION_CLEANUP_INTERVAL_MS: "1000"
      KAFKA_HEAP_OPTS: -Xms128m -Xmx512m
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      <<: *checked

  simulator:
    <<: *headrace
    command: [simulate, --rate, "200", --label-delay, 30m]
    environment:
      HEADRACE_BROKER: kafka:19092

  learner:
    <<: *headrace
    command: [run, /etc/headrace/pipeline.toml, --shards, "4"]
    environment:
      HEADRACE_BROKER: kafka:19092
      HEADRACE_HOST: 0.0.0.0
      # The first learner to start writes a random token here, and all of them use it.
      HEADRACE_TOKEN_FILE: /var/lib/headrace/token
    # Any free port. Given a range, Docker Desktop hands two replicas the same one.
    ports: ["127.0.0.1::8000"]
    # The image has headrace/examples/airco.toml as its pipeline.toml. Mount yours over it.
    volumes: ["token:/var/lib/headrace"]
    # Time to write the last snapshots.
    stop_grace_period: 30s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8000/readyz")
      <<: *checked

  prometheus:
    build: { context: deploy, target: prometheus }
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=1GB
      # With a size alone, blocks grow until dropping one loses most of the history.
      - --storage.tsdb.retention.time=7d
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      <<: *checked

  grafana:
    build: { context: deploy, target: grafana }
    restart: unless-stopped
    depends_on:
      prometheus: { condition: service_healthy }
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["grafana:/var/lib/grafana"]
    # There is no account at all. Whoever reaches the port may look, and change nothing.
    environment:
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/quality.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:3000/api/health"]
      <<: *checked

volumes:
  kafka:
  token:
  prometheus:
  grafana:
