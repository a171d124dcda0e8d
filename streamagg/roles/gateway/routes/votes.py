"""The routes that need single votes, and so a replay of the campaign's journal."""

from contextlib import AbstractContextManager
from typing import Annotated

from fastapi import APIRouter, Query, Response

from streamagg.contract.events import DEFAULT_CAMPAIGN
from streamagg.engine.publishing import views
from streamagg.roles.gateway import shapes
from streamagg.roles.gateway.outputs.follower import Outputs
from streamagg.roles.gateway.queries import STRICT
from streamagg.roles.gateway.shapes import PAGE, Id, Limit, Offset, Page, reply
from streamagg.roles.gateway.votes import explanations
from streamagg.roles.gateway.votes.offers import RecentAnswers, is_banned
from streamagg.roles.gateway.votes.replay import Replayed
from streamagg.roles.gateway.votes.replays import Replays


def routes(outputs: Outputs, replays: Replays, recent: RecentAnswers) -> APIRouter:
    router = APIRouter(dependencies=STRICT)

    def replayed(campaign: str) -> AbstractContextManager[Replayed]:
        outputs.summary(campaign)  # a mistyped name must not start a replay
        return replays.of(campaign)

    @router.get("/votes", response_model=shapes.Votes)
    def get_votes(task: Id, campaign: Id = DEFAULT_CAMPAIGN) -> Response:
        """Why a task has its label: each vote and its weight."""
        with replayed(campaign) as now:
            return reply(explanations.explain(now.engine, task, now.version))

    @router.get("/confusion", response_model=shapes.Confusion)
    def get_confusion(worker: Id, campaign: Id = DEFAULT_CAMPAIGN) -> Response:
        """What a worker answers for each true class."""
        with replayed(campaign) as now:
            return reply(explanations.confusion(now.engine, worker, now.version))

    @router.get("/revisions", response_model=Page[shapes.Revision])
    def get_revisions(
        campaign: Id = DEFAULT_CAMPAIGN, offset: Offset = 0, limit: Limit = PAGE
    ) -> Response:
        """The latest revisions, newest first."""
        outputs.summary(campaign)
        with replays.history_of(campaign) as history:
            return reply(history.revisions(offset, limit))

    @router.get("/changes", response_model=Page[shapes.Change])
    def get_changes(
        revision: int, campaign: Id = DEFAULT_CAMPAIGN, offset: Offset = 0, limit: Limit = PAGE
    ) -> Response:
        """The labels that the revision with this number changed."""
        outputs.summary(campaign)
        with replays.history_of(campaign) as history:
            return reply(history.changes(revision, offset, limit))

    @router.get("/next", response_model=shapes.Next)
    def get_next(
        worker: Id,
        campaign: Id = DEFAULT_CAMPAIGN,
        limit: Annotated[int, Query(ge=1, le=100)] = 10,
    ) -> Response:
        """The tasks most worth giving to a worker. They replace the worker's last offer."""
        with replayed(campaign) as now:
            if is_banned(now.engine, worker):
                return reply({"banned": True, "items": []})
            tasks = now.offers.choose(now.engine, worker, recent.of(campaign, worker), limit)
            items = views.label_rows(now.engine, tasks, now.version)
        return reply({"banned": False, "items": items})

    return router
