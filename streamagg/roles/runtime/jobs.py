"""The aggregator's request to the trainers."""

from pydantic import BaseModel


class Job(BaseModel, frozen=True):
    """Asks for a revision of a campaign that has seen the journal past `offset`."""

    campaign: str
    journal: str
    partition: int
    offset: int
    checkpoint: int  # the offset of one that will do
    size: int = 0  # the campaign's memory in bytes, which says how long training may take
