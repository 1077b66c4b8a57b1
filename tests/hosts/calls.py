"""A call to each tool of the awkward server, and what must come back."""

import json
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]
    # Hosts wrap a result in different ways, so this is only a part of it. See `plain`.
    expected: str


PERSON = {"name": "Ann", "home": {"city": "Oslo"}}
BRANCH = {"label": "middle", "children": [{"label": "bottom", "children": []}]}

CALLS = [
    Call("add", {"a": 1_000_000, "b": 234_567}, "1234567"),
    Call("variable", {}, "NAME is value"),
    Call("optional", {"readings": [1, None]}, "None None 10 [Some(1), None]"),
    Call("patch", {"age": None}, "age is Some(None)"),
    Call("nested", {"person": PERSON, "city": "Pune"}, '"city": "Pune"'),
    Call("recursive", {"tree": {"label": "top", "children": [BRANCH]}}, '"label": "bottom"'),
    Call("free_map", {"counts": {"apples": 2, "pears": 21}}, '"apples": 4, "pears": 42'),
    Call("any_value", {"value": {"deep": [1, "two"]}}, '"deep": [1, "two"]'),
    Call("enum_with_data", {"shape": {"kind": "circle", "radius": 4}}, "8 across"),
    Call("empty_member", {"order": "rising"}, "order is Rising"),
    Call("tuple", {"pair": ["left", 7]}, '[7, "left"]'),
    Call("flattened", {"query": "cats", "page": 3}, "cats from 60"),
    Call("date_time", {"moment": "2030-01-02T03:04:05+01:00"}, "2030-01-02T02:04:05Z"),
    Call("output_pattern", {}, "C0FFEE"),
    Call("line_separator", {}, "before\u2028between\u2029after"),
    Call("progress", {}, "all three are done"),
    Call("svg", {}, '<circle r="1"/>'),
]

# In OpenAI's strict mode a model writes every key, and cannot make up keys of its own.
STRICT_ARGUMENTS: dict[str, dict[str, Any]] = {
    "optional": {"text": None, "count": None, "limit": None, "readings": [1, None]},
    "patch": {"age": {"set_to_null": True}},
    "nested": {
        "person": {"name": "Ann", "home": {"city": "Oslo", "floor": None}, "work": None},
        "city": "Pune",
    },
    "recursive": {"tree": {"label": "top", "children": [json.dumps(BRANCH)]}},
    "free_map": {"counts": '{"apples": 2, "pears": 21}'},
    "flattened": {"query": "cats", "page": 3, "page_size": None},
}

STRICT_CALLS = [
    Call("any_value", {"value": "one word"}, '"stored": "one word"')
    if call.tool == "any_value"
    else replace(call, arguments=STRICT_ARGUMENTS.get(call.tool, call.arguments))
    for call in CALLS
]


def plain(text: str) -> str:
    """Undoes the spacing and escaping of JSON, which a host may have nested several deep."""
    text = text.replace("\\u2028", "\u2028").replace("\\u2029", "\u2029").replace("\\n", "")
    return text.replace("\\", "").replace(" ", "")
