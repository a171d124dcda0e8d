"""A whole frame at once."""

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from streamagg.api.campaign import Campaign, check_method
from streamagg.api.frames import answers_in, gold_in
from streamagg.contract.errors import InputError
from streamagg.contract.events import DEFAULT_CAMPAIGN
from streamagg.files.whole import stray_gold
from streamagg.models.methods import METHODS


def aggregate(
    answers: pd.DataFrame,
    *,
    gold: pd.DataFrame | pd.Series | Mapping[Any, Any] | None = None,
    method: str = "auto",
    seed: int = 0,
    workers: bool = False,
) -> pd.DataFrame:
    """What `streamagg aggregate` prints, as a frame indexed by task, or by worker.

    `answers` has the columns `task`, `worker` and `label`, and may have `id` and `time`.
    `gold` holds true labels by task. Blocks while it trains, and raises `InputError`.
    """
    check_method(method, seed, ("online", *METHODS))
    events = answers_in(answers)
    names = sorted({event.campaign for event in events}) or [DEFAULT_CAMPAIGN]
    if len(names) > 1:
        raise InputError(
            f"answers: there are several campaigns, such as {names[0]!r:.60} and "
            f"{names[1]!r:.60}; aggregate the rows of one at a time"
        )
    pins = [] if gold is None else gold_in(gold)
    for stray in stray_gold(pins, events) if pins else ():
        warnings.warn(f"gold: {stray}", stacklevel=2)
    campaign = Campaign(names[0])
    campaign.add([*pins, *events])
    if method != "online":
        campaign.revise(method, seed=seed)
    return campaign.workers() if workers else campaign.labels()
