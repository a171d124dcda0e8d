"""A peer: Quix Streams keeps a majority vote per task, exactly once. Needs only quixstreams.

python -m benchmarks.speed.kafka.quix HOST:PORT PREFIX STATE_FOLDER
"""

import sys
from collections import Counter
from typing import Any

from quixstreams import Application, State  # type: ignore[import-not-found]


def vote(answer: dict[str, str], state: State) -> dict[str, Any]:
    votes = state.get("votes", {})
    votes[answer["worker"]] = answer["label"]
    state.set("votes", votes)
    majority = Counter(votes.values()).most_common(1)[0][0]
    return {
        "campaign": answer["campaign"],
        "task": answer["task"],
        "label": majority,
        "majority": majority,
        "answers": len(votes),
    }


def main(bootstrap: str, prefix: str, folder: str) -> None:
    app = Application(
        broker_address=bootstrap,
        consumer_group=prefix,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        state_dir=folder,
        # With the default of 5 s, the last labels of a backlog would wait that long to commit.
        commit_interval=1.0,
        consumer_poll_timeout=0.1,
        consumer_extra_config={"enable.metrics.push": False, "fetch.queue.backoff.ms": 10},
        producer_extra_config={"enable.metrics.push": False},
        loglevel="WARNING",
    )
    answers = app.dataframe(app.topic(f"{prefix}.answers"))
    answers.apply(vote, stateful=True).to_topic(app.topic(f"{prefix}.labels"))
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
