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
from streamagg.models.registry import method_names


def aggregate(
    answers: pd.DataFrame,
    *,
    gold: pd.DataFrame | pd.Series | Mapping[Any, Any] | None = None,
    method: str = "auto",
    seed: int = 0,
    workers: bool = False,
    readings: bool = False,
) -> pd.DataFrame:
    """Turn a frame of answers into one label for each task. Blocks while it trains.

    The result is what the command `streamagg aggregate` prints. The campaign's warnings, as in
    `CampaignSummary`, come as Python warnings.

    Parameters
    ----------
    answers
        One campaign's answers, in the columns `task`, `worker` and `label`, and optionally
        `id` and `time`. A missing label is a skip, and a missing worker an anonymous vote.
    gold
        True labels: a mapping or a series by task, or a frame of `task` and `label`. A task or
        a label that no answer has gives a warning.
    method
        "auto" trains the whole committee, and "online" trains nothing. Any other is one batch
        method, as for `Campaign.revise`.
    seed
        For the methods that train.
    workers
        Whether to return the workers' reliabilities in place of the labels.
    readings
        Whether to add LAA's column: `ambiguity` for tasks, or `credibility` for workers. It is
        NaN unless the method includes an LAA model, as "auto" does.

    Returns
    -------
    The frame of `Campaign.labels`, or of `Campaign.workers`. Ids and labels come back as text.

    Raises
    ------
    InputError
        If a column, a row or an argument cannot be used. The message names it.

    Examples
    --------
    >>> import pandas as pd
    >>> import streamagg
    >>> answers = pd.DataFrame(
    ...     {
    ...         "task": ["t1", "t1", "t1", "t2", "t2", "t2"],
    ...         "worker": ["ann", "bo", "cy", "ann", "bo", "cy"],
    ...         "label": ["wren", "wren", "wren", "finch", "finch", "wren"],
    ...     }
    ... )
    >>> labels = streamagg.aggregate(answers, method="online")
    >>> labels["label"].to_dict()
    {'t1': 'wren', 't2': 'finch'}
    """
    check_method(method, seed, ("online", *method_names()))
    events = answers_in(answers)
    names = sorted({event.campaign for event in events}) or [DEFAULT_CAMPAIGN]
    if len(names) > 1:
        raise InputError(
            f"answers: there are several campaigns, such as {names[0]!r:.60} and "
            f"{names[1]!r:.60}; aggregate the rows of one at a time"
        )
    gold_events = [] if gold is None else gold_in(gold)
    if gold_events:
        for stray in stray_gold(gold_events, events):
            warnings.warn(f"gold: {stray}", stacklevel=2)
    campaign = Campaign(names[0])
    campaign.add([*gold_events, *events])
    if method != "online":
        campaign.revise(method, seed=seed)
    for warning in campaign.summary().warnings:
        warnings.warn(warning.message, stacklevel=2)
    return campaign.workers(readings=readings) if workers else campaign.labels(readings=readings)
