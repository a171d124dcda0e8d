# A trial on one machine. Every port is published on 127.0.0.1 only.
#   STREAMAGG_TOKEN=$(openssl rand -hex 24) docker compose -f deploy/compose/compose.yaml up --build
name: streamagg

x-role: &role
  build: {context: ../.., dockerfile: services/live/Dockerfile}
  environment: &environment
    STREAMAGG_KAFKA: kafka:19092
    STREAMAGG_STORE: /var/lib/streamagg
  volumes: [store:/var/lib/streamagg]
  depends_on:
    kafka: {condition: service_healthy}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 45s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
    interval: 10s
    start_period: 2m

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Clients are told where to connect, and that differs inside and outside the network.
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: [127.0.0.1:9092:9092]
    volumes: [kafka:/var/lib/kafka/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, kafka:19092, --list]
      interval: 15s
      start_period: 1m

  intake:
    <<: *role
    command: [serve, --roles, intake]

  aggregator:
    <<: *role
    command: [serve, --roles, aggregator]

  trainer:
    <<: *role
    build: {context: ../.., dockerfile: services/trainer/Dockerfile}
    command: [serve, --roles, trainer]

  gateway:
    <<: *role
    command: [serve, --roles, gateway]
    environment:
      <<: *environment
      STREAMAGG_TOKEN: ${STREAMAGG_TOKEN:?set it to a long random text, for the dashboard and the API}
      STREAMAGG_IMAGE_ORIGINS: ${STREAMAGG_IMAGE_ORIGINS:-}
    volumes: [store:/var/lib/streamagg:ro]
    ports: [127.0.0.1:8000:8000]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: [127.0.0.1:9090:9090]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../helm/files/alerts.yml:/etc/prometheus/alerts.yml:ro
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # as a viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamagg.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: [127.0.0.1:3000:3000]
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ../helm/files/dashboard.json:/etc/grafana/dashboards/streamagg.json:ro
    restart: unless-stopped

volumes:
  kafka:
  store:
