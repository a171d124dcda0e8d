global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: streamagg
    static_configs:
      - targets: [intake:8000, aggregator:8000, trainer:8000, gateway:8000]
