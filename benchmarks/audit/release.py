"""The scores of release e873fc7, given an audit's labels as gold."""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.crowds.dataset import Dataset, Score

_SCRIPT = Path(__file__).with_name("in_release.py")


def scores(data: Dataset, golds: list[dict[str, str]], checkout: Path, cache: Path) -> list[Score]:
    path = cache / f"{data.name}-{len(golds)}x{len(golds[0])}.json"
    if not path.exists():
        answers = [(answer.task, answer.worker, answer.label) for answer in data.shuffled(0)]
        output = subprocess.check_output(
            [sys.executable, "-P", _SCRIPT],
            input=json.dumps({"answers": answers, "golds": golds, "scored": list(data.truth)}),
            text=True,
            cwd=checkout,
            env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
        )
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([data.score(json.loads(line)) for line in output.splitlines()]))
    return [Score(*score) for score in json.loads(path.read_text())]
