"""A peer: the least that a transactional kafka-python program can do. It copies each record.

python -m benchmarks.speed.kafka.relay HOST:PORT PREFIX
"""

import sys

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata


def main(bootstrap: str, prefix: str) -> None:
    # The settings that bear on speed are those of streamagg's own clients.
    consumer = KafkaConsumer(
        bootstrap_servers=bootstrap,
        group_id=prefix,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        isolation_level="read_committed",
        metrics_enabled=False,
        fetch_max_wait_ms=100,
        max_partition_fetch_bytes=4 << 20,
    )
    producer = KafkaProducer(
        bootstrap_servers=bootstrap,
        transactional_id=prefix,
        metrics_enabled=False,
        batch_size=256 << 10,
        linger_ms=2,
        retry_backoff_ms=10,
    )
    producer.init_transactions()
    consumer.partitions_for_topic(f"{prefix}.answers")  # or the first join may assign nothing
    consumer.subscribe([f"{prefix}.answers"])
    target = f"{prefix}.labels"
    while True:
        wait_ms = 100 if consumer.assignment() else 30_000  # a join must end within one poll
        if not (fetched := consumer.poll(wait_ms, 20_000)):
            continue
        producer.begin_transaction()
        for source, records in fetched.items():
            for record in records:
                producer.send(
                    target, key=record.key, value=record.value, partition=source.partition
                )
        offsets = {source: OffsetAndMetadata(own[-1].offset + 1) for source, own in fetched.items()}
        producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
        producer.commit_transaction()


if __name__ == "__main__":
    main(*sys.argv[1:])
