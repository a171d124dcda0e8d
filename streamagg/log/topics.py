"""Creates a deployment's topics, and looks them up."""

from collections.abc import Iterable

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
            TopicSpec(self.positions, 1, "compacted", small=True),
            TopicSpec(self.layout, 1, "compacted", small=True),
        ]

    def create_missing(
        self, log: Log, partitions: int = DEFAULT_PARTITIONS
    ) -> dict[str, TopicInfo]:
        """Returns the topics that were there. A deleted one gets the partitions that it had."""
        specs = self.specs(partitions)
        present = _describe(log, [spec.name for spec in specs])
        missing = {spec.name: spec for spec in specs if spec.name not in present}
        if not missing:
            return present
        recorded = {} if self.layout in missing else self.recorded(log)
        for name in missing.keys() & recorded.keys():
            missing[name] = missing[name]._replace(partitions=recorded[name].partitions)
        log.ensure(list(missing.values()))
        # Only a new deployment is recorded here. The start-up checks compare an older one first.
        if missing.keys() >= {self.journal, *self.outputs} and not recorded:
            layout.write(log, self.layout, _describe(log, self.watched))
        return present

    def recorded(self, log: Log) -> dict[str, TopicInfo]:
        return layout.read(log, self.layout)

    def journal_partitions(self, log: Log) -> int:
        """The count that places campaigns. Partitions that were added later are never used."""
        return (self.recorded(log).get(self.journal) or require(log, self.journal)).partitions

    def journal_identity(self, log: Log) -> str:
        return require(log, self.journal).identity


def _describe(log: Log, names: Iterable[str]) -> dict[str, TopicInfo]:
    """Those of the topics that exist."""
    described = {name: log.describe(name) for name in names}
    return {name: info for name, info in described.items() if info}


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
