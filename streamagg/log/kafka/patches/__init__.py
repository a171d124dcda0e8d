"""Everything that relies on private parts of kafka-python."""
