"""The JSON Schema of a card, for editors."""

import ast
import inspect
import textwrap
from contextlib import suppress
from itertools import pairwise
from typing import Any

from pydantic.json_schema import models_json_schema

from harness.card.model import Card
from harness.core.settings import Settings
from harness.measures import MEASURES
from harness.metrics import METRICS
from harness.systems import KINDS

_MATRIX = {
    "type": "object",
    "additionalProperties": {"type": ["array", "object"]},
    "description": "Settings to vary, each with its values. There is one system for each combination.",
}


def card_schema() -> dict[str, Any]:
    """It describes a file as written, where `extends` may supply any key and null may remove one."""
    kinds = {name: KINDS.load(name) for name in KINDS.names()}
    measures = {name: MEASURES.load(name) for name in MEASURES.names()}
    _, found = models_json_schema([(model, "validation") for model in (Card, *kinds.values(), *measures.values())])
    definitions = found["$defs"]
    for model in _subclasses(Settings):
        _describe(model, definitions.get(model.__name__, {}).get("properties", {}))
    card = definitions.pop("Card")
    del definitions["Cell"], definitions["Measure"]
    for definition in definitions.values():
        definition.pop("required", None)

    extends = {"type": "string", "description": "Another system of this card, whose settings this one starts from."}
    alternatives = []
    for model in kinds.values():
        definitions[model.__name__]["properties"] |= {"extends": dict(extends), "matrix": dict(_MATRIX)}
        del definitions[model.__name__]["properties"]["cell"]
        alternatives.append({"$ref": f"#/$defs/{model.__name__}"})
    properties = card["properties"]
    properties["systems"]["additionalProperties"] = {"anyOf": alternatives}
    properties["measures"]["additionalProperties"] = False
    properties["measures"]["properties"] = {
        name: _or_null({"$ref": f"#/$defs/{model.__name__}"}) for name, model in measures.items()
    }
    properties["metrics"]["items"] = {"type": "string", "examples": [*METRICS.names(), "wss@95"]}
    properties["extends"] = {"type": "string", "description": "A card to start from: a path, or a bundled name."}
    del card["required"]
    for model in (card, *definitions.values()):
        for name, about in model.get("properties", {}).items():
            if isinstance(about.get("additionalProperties"), dict):
                about["additionalProperties"] = _or_null(about["additionalProperties"])
            model["properties"][name] = _or_null(about)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **card,
        "anyOf": [{"required": ["dataset", "systems"]}, {"required": ["extends"]}],
        "$defs": definitions,
    }


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    shown: dict[str, Any] = {key: schema[key] for key in ("description", "default") if key in schema}
    return {"anyOf": [schema, {"type": "null"}], **shown}


def _subclasses(model: type[Settings]) -> list[type[Settings]]:
    return [found for child in model.__subclasses__() for found in (child, *_subclasses(child))]


def _describe(model: type[Settings], properties: dict[str, Any]) -> None:
    """Each key gets its field's docstring. pydantic can do this, but at import, which would slow every command."""
    for owner in model.__mro__ if properties else ():
        with suppress(OSError, TypeError):  # It has no source.
            tree = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0] if issubclass(owner, Settings) else None
            for statement, after in pairwise(getattr(tree, "body", [])):
                match statement, after:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        properties.get(name, {}).setdefault("description", text)
