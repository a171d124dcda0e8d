"""Lists what users can rely on, one fact a line. At a release, store the list:

    python -m tests.released.surface NAME

A default or a set of required arguments is part of its fact, so changing one removes that fact.
"""

import asyncio
import inspect
import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

import httpx
import typer
import uvicorn
import yaml
from pydantic import BaseModel

import streamagg
from streamagg.cli.main import app
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.kafka import security
from streamagg.log.topics import Topics
from tests.roles.running import Deployment

SURFACES = Path(__file__).parent / "surfaces"
_CHART = Path(streamagg.__file__).parents[1] / "deploy/helm"
_SPECIAL_METHODS = ("__init__", "__iter__", "__enter__", "__exit__")
_UNDOCUMENTED_ROUTES = ("/", "/healthz", "/readyz", "/metrics", "/openapi.json")


def _show(value):
    return json.dumps(value, default=_name_of, ensure_ascii=False)


def _name_of(value):
    return value.__name__ if inspect.isclass(value) else str(value)


def schema_facts(where, schema, document):
    """The fields, types, choices and defaults of a JSON Schema, whatever its parts are called."""
    if "$ref" in schema:
        target = document
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        yield from schema_facts(where, target, document)
    for branch in schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from schema_facts(where, branch, document)
    types = schema.get("type", [])
    for name in [types] if isinstance(types, str) else types:
        yield f"{where} may be of type {name}"
    for choice in [schema["const"]] if "const" in schema else schema.get("enum", []):
        yield f"{where} may be {_show(choice)}"
    if "default" in schema:
        yield f"{where} defaults to {_show(schema['default'])}"
    for name, field in schema.get("properties", {}).items():
        yield from schema_facts(f"{where}.{name}", field, document)
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            yield from schema_facts(f"{where}[]", schema[keyword], document)


def signature_facts(where, function):
    parameters = inspect.signature(function).parameters.values()
    required = []
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{where} takes {parameter.kind.description} arguments"
            continue
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{where} takes {parameter.name} at position {position}"
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            yield f"{where} takes {parameter.name} by name"
        if parameter.default is parameter.empty:
            required.append(parameter.name)
        else:
            yield f"{where}: {parameter.name} defaults to {_show(parameter.default)}"
    yield f"{where} requires {_show(required)}"


def python_facts():
    for name in streamagg.__all__:
        public = getattr(streamagg, name)
        yield f"{name} is in __all__"
        if not inspect.isclass(public):
            yield from signature_facts(name, public)
        elif issubclass(public, BaseModel):
            schema = public.model_json_schema()
            yield from schema_facts(name, schema, schema)
            if "type" in public.model_fields:  # an event; an output may gain required fields
                yield f"{name} requires {_show(sorted(schema.get('required', [])))}"
        elif issubclass(public, Exception):
            yield from (f"{name} is caught as {base.__name__}" for base in public.__mro__[1:-1])
        else:
            yield from _member_facts(name, public)


def _member_facts(where, public):
    for name, member in inspect.getmembers(public):
        if name.startswith("_") and name not in _SPECIAL_METHODS:
            continue
        if (where, name) == ("Subscriber", "__init__"):  # only `subscribe` makes one
            continue
        yield f"{where} has {name}"
        if inspect.isfunction(member):
            yield from signature_facts(f"{where}.{name}", member)


def command_facts():
    root = typer.main.get_command(app)
    commands = {f"streamagg {name}": command for name, command in root.commands.items()}
    for where, command in {"streamagg": root, **commands}.items():
        required = [p.param_type_name for p in command.params if p.required]
        yield f"{where} requires {_show(required)}"
        for option in (p for p in command.params if p.param_type_name == "option"):
            for flag in option.opts:
                yield f"{where} {flag} takes {'no value' if option.is_flag else 'a value'}"
                yield f"{where} {flag} defaults to {_show(option.default)}"
                if option.envvar:
                    yield f"{where} {flag} is also {option.envvar}"


def kafka_variable_facts():
    prefix = security.Security.model_config["env_prefix"]
    for name, field in security.Security.model_fields.items():
        yield f"{prefix}{name.upper()} defaults to {_show(field.default)}"
    yield from (f"{prefix}SECURITY_PROTOCOL may be {name}" for name in security.PROTOCOLS)
    yield from (f"{prefix}SASL_MECHANISM may be {name}" for name in security.MECHANISMS)


async def _get(web_app, path):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(web_app)) as client:
        return await client.get(f"http://127.0.0.1{path}")


def route_facts(web_app):
    for path in _UNDOCUMENTED_ROUTES:
        if asyncio.run(_get(web_app, path)).status_code != 404:
            yield f"GET {path} exists"
    document = asyncio.run(_get(web_app, "/openapi.json")).json()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            where = f"{method.upper()} {path}"
            parameters = operation.get("parameters", [])
            required = sorted(p["name"] for p in parameters if p.get("required"))
            yield f"{where} requires {_show(required)}"
            for parameter in parameters:
                place = f"{where} {parameter['in']} {parameter['name']}"
                yield from schema_facts(place, parameter["schema"], document)
            bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
            for name, body in bodies.items():
                for media_type, content in body.get("content", {}).items():
                    yield f"{where} {name} may be {media_type}"
                    yield from schema_facts(f"{where} {name}", content.get("schema", {}), document)


def topic_facts(log, topics):
    yield f"{topics.resent} is a topic"
    for name, settings in log.settings([spec.name for spec in topics.specs()]).items():
        yield f"{name} has {log.describe(name).partitions} partitions"
        yield f"{name} is {'compacted' if settings.compacted else 'not compacted'}"


def metric_facts(metrics):
    for spec in metrics.catalogue:
        yield f"{spec.name} is a {spec.kind}"
        yield from (f"{spec.name} has the label {label}" for label in spec.labels)


def chart_facts():
    schema = json.loads((_CHART / "values.schema.json").read_text())
    yield from schema_facts("values", schema, schema)
    yield from _value_facts("values", yaml.safe_load((_CHART / "values.yaml").read_text()))


def _value_facts(where, value):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _value_facts(f"{where}.{name}", inner)
    else:
        yield f"{where} defaults to {_show(value)}"


def surface(folder):
    """Today's facts by area. It makes an empty log in `folder`, and starts no role."""
    topics = Topics()
    with closing(EmbeddedLog(folder)) as log:
        topics.create_missing(log)
        with mock.patch.object(uvicorn, "Config", wraps=uvicorn.Config) as configure:
            service = Deployment(log, topics, folder / "store").serve("gateway")
        web_app = configure.call_args.args[0]
        areas = {
            "python": python_facts(),
            "commands": command_facts(),
            "kafka variables": kafka_variable_facts(),
            "routes": route_facts(web_app),
            "topics": topic_facts(log, topics),
            "metrics": metric_facts(service.metrics),
            "chart": chart_facts(),
        }
        return {area: sorted(set(facts)) for area, facts in areas.items()}


def write(path):
    if path.exists():
        sys.exit(f"{path} exists, and stays as it is.")
    with tempfile.TemporaryDirectory() as folder:
        path.write_text(json.dumps(surface(Path(folder)), indent=1) + "\n")


if __name__ == "__main__":
    write(SURFACES / f"{sys.argv[1]}.json")
