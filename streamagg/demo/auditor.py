"""A simulated auditor, who gives the true labels of the tasks that are drawn."""

from collections.abc import Mapping

import numpy as np

from streamagg.client.events import send
from streamagg.client.quality import quality_in_words
from streamagg.contract.events import Configure, Gold
from streamagg.demo.watcher import Watcher, say
from streamagg.engine.audit.draw import lots
from streamagg.log.protocol import Log
from streamagg.log.topics import Topics

_TARGET_PRECISION = 0.9
_AUDITS = 200  # set beforehand: stopping at the first success would flatter the certificate
_ROUNDS = 4
_LABELS_A_SECOND = 50


def certify(log: Log, topics: Topics, truth: Mapping[str, str], watcher: Watcher) -> None:
    """Set a target precision, audit, and print what that shows. Raises `StreamaggError`."""
    campaign = watcher.summary["campaign"]
    tasks = list(truth)
    drawn = np.argsort(lots(tasks))[: min(_AUDITS, len(tasks) // 2)]
    say(
        "\nA real campaign has no truth to be scored by, so it takes an audit. A simulated auditor"
        f"\nlabels {len(drawn)} random tasks, to certify a target_precision of {_TARGET_PRECISION}."
    )
    send(log, topics, [Configure(campaign=campaign, target_precision=_TARGET_PRECISION)])
    audited = 0

    def reviewed() -> bool:
        quality = watcher.summary["quality"]
        return bool(quality and quality["audited"] >= audited and watcher.summary["settled"])

    for places in np.array_split(drawn, _ROUNDS):
        names = [tasks[place] for place in places]
        golds = [
            Gold(campaign=campaign, task=name, label=truth[name], audit=True) for name in names
        ]
        send(log, topics, golds, _LABELS_A_SECOND, watcher.refresh_if_due)
        audited += len(golds)
        watcher.wait_until(reviewed)
        low, high = watcher.summary["quality"]["accuracy"]["interval"]
        done = watcher.count("done")
        say(f"{audited:>7,} audited, {done:>6,} tasks done   accuracy: {low:.3f} to {high:.3f}")
    print()
    for sentence in quality_in_words(watcher.summary):
        print(sentence)
    for warning in watcher.summary["warnings"]:
        print(f"Warning: {warning['message']}")
    print(
        f"By the simulation's truth, {watcher.accuracy('label'):.1%} of all labels are right, "
        f"and {watcher.accuracy('label', 'done'):.1%} of those done."
    )
