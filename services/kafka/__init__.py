"""Apache Kafka on this machine's loopback, for development and tests. Needs Java and Maven."""

from services.kafka.cluster import LocalKafka
from services.kafka.jars import BrokerError, missing_tools

__all__ = ["BrokerError", "LocalKafka", "missing_tools"]
