"""Runs in a checkout of release e873fc7: its labels under each of several sets of gold.

Standard input is JSON with `answers` and `golds`. The networks see no gold, so each trains once.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

import streamagg


def _train_once(module: Any) -> None:
    train = module.train
    fits: list[Any] = []

    def remembered(*arguments: Any, **options: Any) -> Any:
        if not fits:
            fits.append(train(*arguments, **options))
        return fits[0]

    module.train = remembered


def main() -> None:
    assert Path(streamagg.__file__).is_relative_to(Path.cwd())
    for network in ("athena", "laa"):
        _train_once(import_module(f"streamagg.models.neural.{network}"))
    given = json.load(sys.stdin)
    answers = pd.DataFrame(given["answers"], columns=["task", "worker", "label"])
    for gold in given["golds"]:
        labels = streamagg.aggregate(answers, gold=gold)
        print(labels[labels.index.isin(given["scored"])].reset_index().to_json(orient="records"))


if __name__ == "__main__":
    main()
