kafka:
  tls:
    enabled: true
    ca: {name: kafka-ca}
  sasl:
    mechanism: SCRAM-SHA-512
    username: streamagg
    password: {name: kafka-user}
