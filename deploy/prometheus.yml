# Scrapes the two processes of docs/operations.md: prometheus --config.file=deploy/prometheus.yml
scrape_configs:
  - job_name: streamagg
    scrape_interval: 5s
    static_configs:
      - targets: ["127.0.0.1:8001", "127.0.0.1:8002"]
