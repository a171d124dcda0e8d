"""Options that several commands share. Every option is also a STREAMAGG_* variable."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streamagg.errors import InputError
from streamagg.log.base import Log

DEFAULT_DATA_DIR = Path("streamagg-data")


def option(name: str, meaning: str, **settings: Any) -> Any:
    variable = f"STREAMAGG_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=meaning, **settings)


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise typer.BadParameter("must be a number above 0")
    return value


_FILE = (
    "CSV, TSV, JSON Lines, JSON, Parquet or xlsx, or an export of Label Studio, MTurk, Toloka, "
    "Zooniverse or Appen. It may be gzipped or zipped, and - is standard input."
)
File = Annotated[Path, typer.Argument(help=_FILE, show_default=False)]
Encoding = Annotated[str | None, option("encoding", "Of a file that is not UTF-8, such as cp1251.")]
Sheet = Annotated[str | None, option("sheet", "Which, if a workbook has several.")]
Question = Annotated[
    str | None,
    option("question", "Which, if there are several. NAME=CHOICE asks if that one was ticked."),
]
Columns = Annotated[
    str | None, option("columns", "Where the fields are, as in task=Image,worker=Who,label=Bird.")
]
Timezone = Annotated[
    str | None, option("timezone", "Of times that name none: Asia/Tokyo, +09:00. By default UTC.")
]
GoldFile = Annotated[Path | None, option("gold", "A file of true labels: task, label.")]
Workers = Annotated[bool, option("workers", "Print workers instead of labels.")]
Kafka = Annotated[
    str | None, option("kafka", "Brokers. Without them, the embedded log.", metavar="HOST:PORT")
]
Prefix = Annotated[str, option("prefix", "What the topics' names start with.")]
DataDir = Annotated[Path, option("data-dir", "Holds the embedded log and the default store.")]


def open_log(kafka: str | None, data_dir: Path) -> Log:
    if kafka:
        from streamagg.log.kafka import KafkaLog

        return KafkaLog(kafka)
    if data_dir.is_file():
        raise InputError(f"--data-dir must be a folder, and {data_dir} is a file")
    from streamagg.log.embedded import EmbeddedLog

    return EmbeddedLog(data_dir)


def open_existing_log(kafka: str | None, data_dir: Path) -> Log:
    if not kafka and not data_dir.is_dir():
        raise InputError(f"there is no embedded log in {data_dir}; give --data-dir or --kafka")
    return open_log(kafka, data_dir)
