"""Opens the log that a user has named. Only that kind is imported."""

from pathlib import Path

from streamagg.contract.errors import InputError
from streamagg.log.protocol import Log

DEFAULT_DATA_DIR = "streamagg-data"


def open_log(kafka: str | None, data_dir: Path) -> Log:
    """The brokers in `kafka`, or else the embedded log. Neither is reached or created yet."""
    if kafka:
        from streamagg.log.kafka.log import KafkaLog

        return KafkaLog(kafka)
    if data_dir.is_file():
        raise InputError(f"--data-dir must be a folder, and {data_dir} is a file")
    from streamagg.log.embedded.log import EmbeddedLog

    return EmbeddedLog(data_dir)
