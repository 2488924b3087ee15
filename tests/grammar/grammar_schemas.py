"""Schemas as Pydantic writes them, and as Zod and people do."""

import datetime
import enum
import ipaddress
import uuid
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, HttpUrl, create_model

Short = Annotated[str, Field(max_length=12)]


class Colour(enum.StrEnum):
    RED = "red"
    GREEN = "green"


class Person(BaseModel):
    name: Short = Field(description="In full")
    age: int = Field(ge=0, le=120)
    colour: Colour


class Team(BaseModel):
    leader: Person
    others: list[Person] = Field(max_length=2)
    motto: Short | None = None


class Tree(BaseModel):
    value: int = Field(gt=0, lt=10)
    children: list["Tree"] = Field(default=[], max_length=2)


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    barks: bool


FIELDS = {
    "text": str,
    "count": int,
    "weight": float,
    "flag": bool,
    "nothing": None,
    "anything": Any,
    "day": datetime.date,
    "moment": datetime.datetime,
    "clock": datetime.time,
    "span": datetime.timedelta,
    "identifier": uuid.UUID,
    "address": ipaddress.IPv4Address,
    "long_address": ipaddress.IPv6Address,
    "choice": Literal["yes", "no", 3, None],
    "either": int | Short | None,
    "pair": tuple[int, bool],
    "numbers": Annotated[list[float], Field(min_length=2, max_length=4)],
    "table": dict[str, bool],
    "by_colour": dict[Colour, int],
    "grid": Annotated[list[Annotated[list[int], Field(max_length=2)]], Field(max_length=2)],
    "share": Annotated[float, Field(gt=0, lt=1)],
    "cold": Annotated[float, Field(ge=-273.15, le=-0.5)],
    "year": Annotated[int, Field(ge=1987, lt=2031)],
    "code": Annotated[str, Field(pattern=r"^[A-Z]{2}-\d{3,5}$")],
    "word": Annotated[str, Field(pattern=r"^\w+$", min_length=3, max_length=6)],
    "pet": Annotated[Cat | Dog, Field(discriminator="kind")],
}
MODELS = {name: create_model(name, **{name: (kind, ...)}) for name, kind in FIELDS.items()}
MODELS |= {model.__name__: model for model in [Person, Team, Tree, Cat]}
Link = create_model("Link", link=(HttpUrl, ...))


def record(**properties):
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


SHORT = {"type": "string", "maxLength": 8}
SAFE = {"type": "integer", "minimum": -9007199254740991, "maximum": 9007199254740991}
EMAIL = r"^(?!\.)(?!.*\.\.)[\w'+.-]*[\w+-]@([A-Za-z0-9][A-Za-z0-9-]*\.)+[A-Za-z]{2,}$"
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
SCHEMAS = {name: model.model_json_schema() for name, model in MODELS.items()} | {
    "zod_object": record(id=SAFE, tags={"type": "array", "items": SHORT, "maxItems": 3}) | DRAFT_7,
    "zod_email": record(email={"type": "string", "format": "email", "pattern": EMAIL}),
    "zod_tuple": {"type": "array", "items": [SHORT, SAFE], "minItems": 2, "maxItems": 2} | DRAFT_7,
    "zod_nullable": record(note={"type": ["string", "null"], "maxLength": 5}),
    "zod_reuse": record(home=record(city=SHORT), work={"$ref": "#/properties/home"}),
    "zod_named": {"$ref": "#/definitions/A", "definitions": {"A": record(on={"type": "boolean"})}},
    "zod_intersection": {
        "allOf": [
            {"type": "object", "properties": {"a": SHORT}, "required": ["a"]},
            {"type": "object", "properties": {"a": {"minLength": 2}, "b": SAFE}, "required": ["b"]},
        ]
    },
    "linked_list": record(head={"const": 1}, tail={"anyOf": [{"type": "null"}, {"$ref": "#"}]}),
    "all_optional": {"type": "object", "properties": dict.fromkeys("abcde", SHORT)},
    "odd_keys": record(**{'a"b': {"type": "null"}, "é\n": {"type": "boolean"}, "": {"const": ""}}),
    "odd_values": {"enum": ["\\", "日本語", "😀", "\u0000", -1.5, [1, {"a": None}]]},
    "many_values": {"enum": [f"item {number}" for number in range(5000)]},
    "bare_string": {"type": "string", "minLength": 3, "maxLength": 3},
    "bare_integer": {"type": "integer", "exclusiveMaximum": -99},
    "huge_number": {"type": "number", "minimum": 1e21, "maximum": 1e300},
    "empty_object": record(),
    "one_key": {"type": "object", "minProperties": 1, "maxProperties": 1}
    | {"propertyNames": {"pattern": "^[a-z]{1,4}$"}, "additionalProperties": {"type": "null"}},
    "unanchored": {"type": "string", "pattern": "a[0-9]", "maxLength": 6},
    "escapes": {"type": "string", "pattern": r'^["\\\n\t]{2,4}$'},
    "host": record(host={"type": "string", "format": "hostname"}),
    "one_of_types": {"oneOf": [SHORT, {"type": "array", "maxItems": 1}, {"type": "boolean"}]},
    "union_beside": record(n={"type": "integer"})
    | {"anyOf": [{"properties": {"n": {"const": 4}}}, {"properties": {"n": {"minimum": 70}}}]},
    "deep": record(a=record(b=record(c=record(d=record(e=SAFE))))),
    "link": Link.model_json_schema(),
}


def as_arguments(schema):
    if "properties" in schema or schema.keys() & {"$ref", "allOf", "propertyNames"}:
        return schema
    return record(value=schema) | (DRAFT_7 if "$schema" in schema else {})


# For a call in Qwen XML, where a string has no quotes and the key alone tells a value's type. A
# random model would never end a string that has no bound, and the prompt must hold the schema.
DIGITS = {"type": "string", "pattern": "^[0-9 .-]{1,3}$"}
UNFIT = {"text", "anything", "zod_email", "odd_keys", "odd_values", "many_values"}
XML_SCHEMAS = {name: as_arguments(SCHEMAS[name]) for name in SCHEMAS if name not in UNFIT} | {
    "digits": record(a=DIGITS),
    "digits_or_number": record(a={"anyOf": [DIGITS, {"type": "integer", "minimum": 5000}]}),
    "word_or_true": record(a={"anyOf": [{"pattern": "^ ?[Ff]als[ey]$"}, {"const": True}]}),
    "text_or_list": record(
        a={"anyOf": [{"pattern": r"^[\[\]1]{2}$"}, {"minItems": 1, "maxItems": 1}]}
    ),
    "spaces": record(a={"type": "string", "pattern": r"^[\n ]{3}$"}),
    "constants": record(a={"enum": ["", "\n", "é\\", -1.5, None, False, [1, {"a": "1"}]]}),
    "type_by_branch": {
        "oneOf": [
            record(kind={"const": "text"}, value=DIGITS),
            record(kind={"const": "count"}, value={"type": "integer"}),
        ]
    },
    "named_or_any_keys": {
        "anyOf": [
            record(a=DIGITS, b={"type": "null"}),
            {"propertyNames": {"enum": ["a", "b"]}, "maxProperties": 1}
            | {"additionalProperties": {"pattern": "^(null|None|1|x)$"}},
        ]
    },
}
