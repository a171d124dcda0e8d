"""Every public name has a docstring that names its parameters, and an example that is true."""

import doctest
import inspect
import json
import re
from contextlib import closing

import pytest
from pydantic import BaseModel

import streamagg
from streamagg import Answer, Subscriber, TaskLabel
from streamagg.contract.schemas import schemas
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.opening import DEFAULT_DATA_DIR
from streamagg.log.topics import Topics
from tests.gateway.serving import Api, running
from tests.roles.running import Deployment


def public_members(owner):
    """The methods and properties that we wrote, without those of pydantic or `Exception`."""
    for name, member in inspect.getmembers_static(owner):
        function = member.fget if isinstance(member, property) else member
        is_ours = inspect.isroutine(function) and inspect.getmodule(function) in our_modules(owner)
        if is_ours and (not name.startswith("_") or name == "__iter__"):
            yield name, function


def our_modules(owner):
    bases = [base for base in owner.__mro__ if base.__module__.startswith("streamagg.")]
    return [inspect.getmodule(base) for base in bases]


def public_objects():
    found = {}
    for name in streamagg.__all__:
        found[name] = getattr(streamagg, name)
        if inspect.isclass(found[name]):
            for member_name, member in public_members(found[name]):
                found[f"{name}.{member_name}"] = member
    return found


PUBLIC = public_objects()


def parameters_of(public):
    if inspect.isclass(public):
        if issubclass(public, BaseModel):
            return public.model_fields.keys() - {"type"}  # the class itself says the type
        if issubclass(public, Exception | Subscriber):  # users are given these, and make none
            return set()
    return inspect.signature(public).parameters.keys() - {"self"}


def described_parameters(docstring):
    """Names in backquotes, or on a line of their own above an indented description."""
    prose = inspect.cleandoc(docstring or "").partition("\nExamples\n")[0]
    headings = re.findall(r"^(\w+(?:, \w+)*)\n    \S", prose, re.MULTILINE)
    return {*re.findall(r"`(\w+)`", prose), *", ".join(headings).split(", ")}


def run_examples(name, docstring):
    """Run them with no names defined, as a reader would paste them."""
    examples = doctest.DocTestParser().get_doctest(docstring or "", {}, name, None, 0)
    assert any(example.want for example in examples.examples), f"{name} shows no example"
    report = []
    result = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    assert not result.failed, "".join(report)


@pytest.fixture(scope="module")
def deployed_folder(tmp_path_factory):
    """A folder with the deployment that the docstring of `subscribe` describes."""
    folder = tmp_path_factory.mktemp("examples")
    with closing(EmbeddedLog(folder / DEFAULT_DATA_DIR)) as log:
        deployment = Deployment(log, Topics(), folder / "store")
        deployment.topics.create_missing(log, partitions=1)
        deployment.send([Answer(campaign="birds", task="t1", worker="ann", label="wren")])
        with deployment.serve("intake", "aggregator"):
            deployment.settled(1, "birds")
    return folder


def test_methods_and_properties_are_found():
    assert {"Campaign.answer", "Subscriber.caught_up", "Subscriber.__iter__"} <= PUBLIC.keys()


@pytest.mark.parametrize("name", PUBLIC)
def test_it_says_its_purpose_and_its_parameters(name):
    docstring = PUBLIC[name].__doc__ or ""
    assert docstring.partition("\n")[0].endswith("."), f"{name} does not start with a sentence"
    assert parameters_of(PUBLIC[name]) - described_parameters(docstring) == set()


@pytest.mark.parametrize("name", PUBLIC)
def test_its_example_prints_what_it_shows(name, request, tmp_path, monkeypatch):
    needs_deployment = name.startswith(("subscribe", "Subscriber"))
    monkeypatch.chdir(request.getfixturevalue("deployed_folder") if needs_deployment else tmp_path)
    run_examples(name, PUBLIC[name].__doc__)


def test_the_schemas_and_the_openapi_document_take_only_first_paragraphs(tmp_path):
    with closing(EmbeddedLog(tmp_path / "log")) as log:
        deployment = Deployment(log, Topics(), tmp_path / "store")
        deployment.topics.create_missing(log, partitions=1)
        with running(deployment, "gateway") as service, Api(service.url) as api:
            openapi = api.http.get("/openapi.json").json()
    for document in (json.dumps(schemas()), json.dumps(openapi)):
        for model in (Answer, TaskLabel):
            first_paragraph = model.__doc__.partition("\n\n")[0]
            assert json.dumps(first_paragraph) in document
        assert ">>>" not in document
        assert "--------" not in document  # under a docstring's headings


@pytest.mark.parametrize(
    ("docstring", "complaint"),
    [
        (None, "shows no example"),
        ("Only words.", "shows no example"),
        (">>> 1 + 1\n3", "Expected"),
    ],
)
def test_a_missing_or_wrong_example_fails(docstring, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run_examples("something", docstring)


def test_a_parameter_that_only_the_example_names_is_not_described():
    docstring = "Ban `worker`.\n\ntask, id\n    Of it.\n\nExamples\n--------\nWith `seed`:"
    assert described_parameters(docstring) == {"worker", "task", "id"}
