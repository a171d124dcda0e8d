"""Runs some roles in one process."""

import threading
from typing import Self

from streamagg.errors import InputError
from streamagg.log.base import Log
from streamagg.roles.aggregator import Aggregator
from streamagg.roles.intake import Intake
from streamagg.roles.loop import Loop, Role
from streamagg.roles.metrics import Metrics
from streamagg.roles.options import Options
from streamagg.roles.probes import Probes
from streamagg.roles.trainer import Trainer
from streamagg.roles.watch import Watch
from streamagg.store.store import Store, StoreError
from streamagg.topics import Topics

_STOP_SECONDS = 25


class Service:
    """A context manager. Leaving it stops the roles, and raises the error of one that failed."""

    def __init__(self, log: Log, topics: Topics, options: Options) -> None:
        self.stopping = threading.Event()
        self.metrics = metrics = Metrics()
        try:
            store = Store(options.store)
        except StoreError as error:
            raise InputError(str(error)) from None
        watch = Watch(log, topics)
        watch.check()
        roles: list[Role] = []
        if "intake" in options.roles:
            roles.append(Intake(topics, metrics, options.max_campaigns))
        if "aggregator" in options.roles:
            roles.append(Aggregator(log, topics, store, metrics, options, watch.outputs))
        if "trainer" in options.roles:
            roles.append(Trainer(log, topics, metrics, options))
        self._loops = [Loop(role, log, topics, watch, metrics, self.stopping) for role in roles]
        self._probes = Probes(options.host, options.port, metrics.registry, self._loops)
        self.url = self._probes.url

    def ready(self) -> bool:
        return all(loop.ready() for loop in self._loops)

    def __enter__(self) -> Self:
        for loop in self._loops:
            loop.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        for loop in self._loops:
            loop.thread.join(_STOP_SECONDS)
        self._probes.close()
        for loop in self._loops:
            if loop.failure:
                raise loop.failure
