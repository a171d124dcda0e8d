"""Opens the log that a user has named. Only that kind is imported."""

from pathlib import Path

from streamagg.errors import InputError
from streamagg.log.base import Log

DEFAULT_DATA_DIR = "streamagg-data"


def open_log(kafka: str | None, data_dir: Path) -> Log:
    """The brokers in `kafka`, or else the embedded log. Neither is reached or created yet."""
    if kafka:
        from streamagg.log.kafka import KafkaLog

        return KafkaLog(kafka)
    if data_dir.is_file():
        raise InputError(f"--data-dir must be a folder, and {data_dir} is a file")
    from streamagg.log.embedded import EmbeddedLog

    return EmbeddedLog(data_dir)
