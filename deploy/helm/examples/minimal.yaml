# What every installation must say. Add the other files to it with further -f options.
image: registry.example.com/streamagg:0.1.0
trainer:
  image: registry.example.com/streamagg-trainer:0.1.0
kafka:
  brokers: kafka.kafka.svc.cluster.local:9092
gateway:
  token: {name: streamagg-token}
