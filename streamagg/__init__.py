"""Live label aggregation for crowdsourcing. The names in `__all__` are the public ones."""

from streamagg.core.events import Answer, Ban, Configure, Gold, Retract, Retrain, Unban
from streamagg.core.outputs import CampaignSummary, DeadLetter, TaskLabel, WorkerReliability

__all__ = [
    "Answer",
    "Ban",
    "CampaignSummary",
    "Configure",
    "DeadLetter",
    "Gold",
    "Retract",
    "Retrain",
    "TaskLabel",
    "Unban",
    "WorkerReliability",
]
