"""The aggregator's request to the trainers."""

from pydantic import BaseModel


class Job(BaseModel, frozen=True):
    """Asks for a revision of a campaign from any checkpoint past `offset`."""

    campaign: str
    journal: str
    partition: int
    offset: int
