"""The audit's draw, tasks' content, one worker's answers, and the origins of images."""

import jsonschema
import pytest

from streamagg import Campaign
from streamagg.contract.errors import InputError
from streamagg.roles.gateway.images import MAX_LENGTH, checked_origins
from tests.gateway.serving import Api, running
from tests.waiting import eventually


def caught_up(api, shared, events):
    """Wait until the gateway's own copy has these events too."""
    api.post(*events, {"type": "task", "task": "last"})
    api.settled(shared, len(events) + 1)
    eventually(lambda: api.ask("content", task="last").status_code == 200)


def drawn(api, **query):
    return [item["task"] for item in api.get("audit", **query)["items"]]


def test_the_draw_is_that_of_python_and_tells_nothing_of_the_crowd(api, shared):
    answers = [(f"t{n}", "ann", ["wren", "finch"][n % 2]) for n in range(30)]
    events = [{"task": task, "worker": worker, "label": label} for task, worker, label in answers]
    declared = [{"type": "task", "task": f"t{n}", "content": {"text": f"#{n}"}} for n in range(40)]
    caught_up(api, shared, events + declared)
    campaign = Campaign()
    for answer in answers:
        campaign.answer(*answer)
    order = campaign.to_audit(30)

    assert api.get("audit") == {
        "classes": ["finch", "wren"],
        "items": [{"task": task, "content": {"text": f"#{task[1:]}"}} for task in order],
        "image_origins": [],
    }
    assert drawn(api, seed=7, limit=5) == campaign.to_audit(5, seed=7) != order[:5]

    # Plain gold leaves a task in the draw, or reviewing would thin out the doubtful ones.
    api.post({"type": "gold", "task": order[1], "label": "wren"})
    api.post({"type": "gold", "task": order[0], "label": "wren", "audit": True})
    eventually(lambda: drawn(api) == order[1:])
    api.post({"type": "configure", "classes": ["wren", "robin", "finch"]})
    eventually(lambda: api.get("audit")["classes"] == ["wren", "robin", "finch"])


def test_content_follows_the_task(api, shared):
    content = {"text": "<b>\u202e", "image": "s3://bucket/1.png", "url": "javascript:1"}
    caught_up(api, shared, [{"type": "task", "task": "a/?", "content": content}])
    assert api.get("content", task="a/?")["content"] == content
    assert api.get("content", task="last")["content"] is None
    assert api.get("audit")["items"] == []
    api.post({"type": "retract", "task": "a/?", "all": True})
    eventually(lambda: api.ask("content", task="a/?").status_code == 404)


def test_a_workers_answers_are_current_paged_and_newest_first(api, shared):
    said = [("edited", "wren"), ("skipped", None), ("outside", "crow"), ("spelt", "WREN")]
    said += [("gone", "wren"), ("overruled", "wren"), ("edited", "finch")]
    events = [
        {"task": task, "worker": "ann", "label": label, "time": 1_700_000_000 + second}
        for second, (task, label) in enumerate(said)
    ]
    others = [
        {"type": "configure", "classes": ["finch", "wren"]},
        {"type": "retract", "task": "gone", "worker": "ann"},
        {"type": "gold", "task": "overruled", "label": "finch"},
        {"task": "outside", "worker": "bo", "label": "wren"},
    ]
    caught_up(api, shared, events[::-1] + others)
    pages = [api.get("answers", worker="ann", offset=offset, limit=3) for offset in (0, 3, 6)]
    assert [page["total"] for page in pages] == [5, 5, 5]
    items = [item for page in pages for item in page["items"]]
    assert [(item["task"]["task"], item["label"], item["agrees"]) for item in items] == [
        ("edited", "finch", True),
        ("overruled", "wren", False),
        ("spelt", "wren", True),
        ("outside", "crow", False),
        ("skipped", None, None),
    ]
    assert items[0]["time"] == "2023-11-14T22:13:26Z"

    document = api.http.get("/openapi.json").json()
    queries = {"audit": {}, "content": {"task": "edited"}, "answers": {"worker": "ann"}}
    for route, query in queries.items():
        response = document["paths"][f"/v1/{route}"]["get"]["responses"]["200"]
        schema = response["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator({**document, **schema}).validate(api.get(route, **query))

    for route, query, status, cause in [
        ("answers", {"worker": "nobody"}, 404, "no worker 'nobody'"),
        ("content", {"task": "nothing"}, 404, "no task 'nothing'"),
        ("audit", {"campaign": "none"}, 404, "no campaign 'none'"),
        ("audit", {"seed": -1}, 422, "seed: "),
        ("audit", {"seed": 1 << 64}, 422, "seed: "),
        ("audit", {"limit": 1001}, 422, "limit: "),
    ]:
        response = api.ask(route, **query)
        assert response.status_code == status
        assert cause in response.json()["error"]


def image_sources(api):
    policy = api.http.get("/").headers["content-security-policy"]
    (directive,) = [part for part in policy.split("; ") if part.startswith("img-src")]
    return directive.split()[1:]


def test_only_the_operators_origins_are_in_the_policy(api, embedded):
    assert image_sources(api) == ["'self'", "data:"]
    given = ["HTTPS://A.example:443/", "https://a.example", "http://b.example:443"]
    with running(embedded, "gateway", image_origins=given) as served, Api(served.url) as other:
        assert image_sources(other)[2:] == ["https://a.example", "http://b.example:443"]
    with pytest.raises(InputError, match="--image-origins"):
        embedded.serve("gateway", image_origins=["https://a.example; script-src *"])


@pytest.mark.parametrize(
    "origin",
    [
        *("*", "https:", "a.example", "https://*.example", "ftp://a.example", "'unsafe-inline'"),
        *("https://a.example/images", "https://me@a.example", "https://a.example:65536"),
        *("https://a.example\n", "https://a.example\r\nX: y", "https://a.example https://b"),
        *("https://a.example;", "https://a.example,b", "https://\u212a.example", "http://[::1]"),
    ],
)
def test_an_odd_origin_is_refused_by_name(origin):
    with pytest.raises(InputError, match="--image-origins takes") as error:
        checked_origins(["https://fine.example", origin])
    assert repr(origin) in str(error.value)


def test_more_origins_than_a_header_holds_are_refused():
    with pytest.raises(InputError, match=str(MAX_LENGTH)):
        checked_origins(f"https://{number}.example" for number in range(200))
