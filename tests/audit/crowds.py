"""Simulated campaigns whose truth is known, and an auditor who knows it."""

import numpy as np

from tests.engine.driving import Live, answer


class Crowd:
    """Ten workers, and the classes "no" and "yes"."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.truth = {}
        self.live = Live()

    def add(self, tasks, right_on_no=0.85, right_on_yes=0.85, votes=5):
        events = []
        for _ in range(tasks):
            task = f"t{len(self.truth)}"
            truth, other = self.rng.permutation(["no", "yes"]).tolist()
            self.truth[task] = truth
            chance = right_on_yes if truth == "yes" else right_on_no
            for worker in self.rng.permutation(10)[:votes]:
                label = truth if self.rng.random() < chance else other
                events.append(answer(task, f"w{worker}", label))
        self.live.send(*events).settle()
        return self

    def configure(self, **settings):
        self.live.send({"type": "configure", **settings}).settle()
        return self

    def label(self, tasks, **more):
        events = [{"type": "gold", "task": t, "label": self.truth[t], **more} for t in tasks]
        self.live.send(*events).settle()
        return self

    def audit(self, size):
        return self.label(self.live.engine.to_audit(size), audit=True)

    @property
    def quality(self):
        return self.live.summary["quality"]

    @property
    def warnings(self):
        return [warning["code"] for warning in self.live.summary["warnings"]]

    def rows(self, status=None):
        """The published labels that are the crowd's."""
        rows = [row for row in self.live.rows("labels").values() if row["source"] != "gold"]
        return [row for row in rows if status in (None, row["status"])]

    def accuracy(self, status=None):
        return np.mean([row["label"] == self.truth[row["task"]] for row in self.rows(status)])
