"""Creates a deployment's topics, and looks them up."""

from streamagg.contract.errors import InputError
from streamagg.contract.topics import TopicNames
from streamagg.log import layout
from streamagg.log.protocol import Log, LogError, TopicInfo, TopicSpec

DEFAULT_PARTITIONS = 6


class Topics(TopicNames):
    """A deployment's topics, with the settings that each needs on a log."""

    def specs(self, partitions: int = DEFAULT_PARTITIONS) -> list[TopicSpec]:
        return [
            TopicSpec(self.answers, partitions, "default"),
            TopicSpec(self.journal, partitions, "forever"),
            TopicSpec(self.dead_letters, 1, "forever"),
            *(TopicSpec(name, partitions, "compacted") for name in (*self.outputs, self.jobs)),
            *(TopicSpec(name, 1, "compacted", True) for name in (self.positions, self.layout)),
        ]

    def create_missing(
        self, log: Log, partitions: int = DEFAULT_PARTITIONS
    ) -> dict[str, TopicInfo]:
        """Returns the topics that were there. A deleted one gets the partitions that it had."""
        specs = self.specs(partitions)
        present = {spec.name: info for spec in specs if (info := log.describe(spec.name))}
        missing = [spec for spec in specs if spec.name not in present]
        if not missing:
            return present
        names = {spec.name for spec in missing}
        recorded = {} if self.layout in names else self.recorded(log)
        counts = {name: info.partitions for name, info in recorded.items()}
        log.ensure([s._replace(partitions=counts.get(s.name, s.partitions)) for s in missing])
        # Beside older topics, it is for the start-up checks to say what may be recorded.
        if names >= {self.journal, *self.outputs} and not recorded:
            created = {name: info for name in self.watched if (info := log.describe(name))}
            layout.write(log, self.layout, created)
        return present

    def recorded(self, log: Log) -> dict[str, TopicInfo]:
        return layout.read(log, self.layout)

    def journal_partitions(self, log: Log) -> int:
        """The count that places campaigns. Partitions that were added later are never used."""
        return (self.recorded(log).get(self.journal) or require(log, self.journal)).partitions

    def journal_identity(self, log: Log) -> str:
        return require(log, self.journal).identity


def require(log: Log, topic: str) -> TopicInfo:
    """For a role, which tries again after a `LogError`."""
    if info := log.describe(topic):
        return info
    raise LogError(f"the topic {topic} does not exist")


def require_named(log: Log, topic: str) -> TopicInfo:
    """For a command, whose options have most likely named the wrong log."""
    if info := log.describe(topic):
        return info
    raise InputError(
        f"the topic {topic} does not exist: check --kafka, --prefix and --data-dir, "
        "and start `streamagg serve` first"
    )
