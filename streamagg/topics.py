"""The names and settings of a deployment's topics."""

import re

from streamagg.errors import InputError
from streamagg.log.base import Log, LogError, TopicSpec

DEFAULT_PREFIX = "streamagg"
DEFAULT_PARTITIONS = 6
SPELLINGS_HEADER = "streamagg-spellings"
"""On a file's first record: a JSON list of the spellings that its classes should take."""


class Topics:
    def __init__(self, prefix: str = DEFAULT_PREFIX) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", prefix):
            raise InputError(
                f"the prefix {prefix!r} must be 1 to 200 of the characters A-Z a-z 0-9 . _ -"
            )
        self.prefix = prefix
        self.answers = f"{prefix}.answers"
        self.labels = f"{prefix}.labels"
        self.workers = f"{prefix}.workers"
        self.campaigns = f"{prefix}.campaigns"
        self.dead_letters = f"{prefix}.dead-letters"
        self.journal = f"{prefix}.journal"
        self.jobs = f"{prefix}.jobs"
        self.positions = f"{prefix}.positions"

    def create_missing(self, log: Log, partitions: int = DEFAULT_PARTITIONS) -> None:
        compacted = (self.labels, self.workers, self.campaigns, self.jobs)
        log.ensure(
            [
                TopicSpec(self.answers, partitions, "default"),
                TopicSpec(self.journal, partitions, "forever"),
                TopicSpec(self.dead_letters, 1, "forever"),
                TopicSpec(self.positions, 1, "compacted"),
                *(TopicSpec(name, partitions, "compacted") for name in compacted),
            ]
        )

    def journal_identity(self, log: Log) -> str:
        info = log.describe(self.journal)
        if info is None:
            raise LogError(f"the topic {self.journal} does not exist")
        return info.identity
