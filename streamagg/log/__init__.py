"""The partitioned log that the roles talk through: Kafka, or SQLite in a folder."""
