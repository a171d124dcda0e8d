"""Runs `streamagg` with traps that aim a fault, and perhaps with a safeguard taken out.

python -m benchmarks.chaos.launch FOLDER NAME MUTATION serve ...

A trap is set by writing "WINDOW SIGNAL" to FOLDER/NAME.trap. The process sends itself the signal
when it next reaches the window. While FOLDER/slow exists, restores are slow.
"""

import faulthandler
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

_SLOW_LOAD_SECONDS, _SLOW_APPLY_SECONDS = 2.0, 0.02
# Most outputs are soon overwritten, which would repair a loss. A stray task's never is.
_WORTH_LOSING = (b'"stray-', b'"kind":"revision"')


def _wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Put a function around a method. It gets the method first, then the method's arguments."""
    inner = getattr(owner, name)
    return lambda outer: setattr(owner, name, lambda *a, **k: outer(inner, *a, **k))


def _no_fencing() -> None:
    from kafka import KafkaProducer

    @_wrap(KafkaProducer, "send_offsets_to_transaction")
    def _(send: Any, producer: Any, offsets: Any, seat: Any) -> None:
        send(producer, offsets, seat.group_id)  # with no generation for the broker to check


def _early_offsets() -> None:
    from streamagg.log.kafka.member import KafkaMember

    @_wrap(KafkaMember, "commit")
    def _(commit: Any, member: Any, messages: Any, offsets: Any) -> None:
        commit(member, [], offsets)
        commit(member, messages, {})


MUTATIONS = {"none": lambda: None, "no-fencing": _no_fencing, "early-offsets": _early_offsets}


def _lay_traps(folder: Path, name: str) -> None:
    from kafka import KafkaConsumer, KafkaProducer

    from streamagg.engine.partition import Partition
    from streamagg.log.kafka.log import KafkaLog
    from streamagg.log.kafka.transactions import Transactions
    from streamagg.store.store import Store

    trap = folder / f"{name}.trap"
    at_stake: list[dict[int, int]] = []  # the offsets of a commit that is worth interrupting

    def reach(window: str) -> None:
        try:
            wanted, number = trap.read_text().split()
        except (FileNotFoundError, ValueError):
            return
        if wanted == window and (at_stake or window == "joining"):
            trap.unlink(missing_ok=True)
            trap.with_suffix(".sprung").write_text(json.dumps(at_stake[0] if at_stake else {}))
            signal.raise_signal(int(number))  # at this thread, so that it goes no further

    @_wrap(Transactions, "commit")
    def _(commit: Any, transactions: Any, messages: Any, offsets: Any, seat: Any) -> None:
        if any(mark in (message.value or b"") for message in messages for mark in _WORTH_LOSING):
            at_stake.append({source.partition: offset for source, offset in offsets.items()})
        try:
            reach("before")
            commit(transactions, messages, offsets, seat)
            reach("after")
        finally:
            at_stake.clear()

    @_wrap(KafkaProducer, "commit_transaction")
    def _(commit: Any, producer: Any) -> None:
        reach("inside")
        commit(producer)

    @_wrap(KafkaLog, "join")
    def _(join: Any, *arguments: Any, **settings: Any) -> Any:
        reach("joining")
        return join(*arguments, **settings)

    def slowly(seconds: float, call: Any, *arguments: Any) -> Any:
        if (folder / "slow").exists():
            time.sleep(seconds)
        return call(*arguments)

    if name.startswith("aggregator"):
        _wrap(Store, "load_blob")(partial(slowly, _SLOW_LOAD_SECONDS))
        _wrap(Partition, "apply")(partial(slowly, _SLOW_APPLY_SECONDS))

    @_wrap(KafkaConsumer, "__init__")
    def _(build: Any, *arguments: Any, **settings: Any) -> None:
        build(*arguments, **settings | {"client_id": name})  # so the broker can say who owns what


def _end_with_the_harness() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    from streamagg.cli.main import main as streamagg

    faulthandler.register(signal.SIGUSR1)
    folder, name, mutation = sys.argv[1:4]
    del sys.argv[1:4]
    threading.Thread(target=_end_with_the_harness, daemon=True).start()
    _lay_traps(Path(folder), name)
    MUTATIONS[mutation]()
    streamagg()


if __name__ == "__main__":
    main()
