apiVersion: v2
name: streamagg
description: Live label aggregation for crowdsourcing, on your Kafka cluster
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
