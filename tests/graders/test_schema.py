import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from judgekit_core import Example, InputError
from judgekit_core.plugins.identity import identify
from judgekit_graders import JsonSchema, validation

PERSON = {
    "type": "object",
    "properties": {"age": {"type": "integer"}, "pet": {"properties": {"name": {"type": "string"}}}},
    "required": ["age"],
}
TREE = {"type": "array", "items": {"$ref": "#"}}


def graded(schema, output, **settings):
    return JsonSchema(schema, **settings).grade(output, Example("1"))


@pytest.mark.parametrize(
    "output",
    ["true", "1.5", '"1"', "null", "", "NaN", "Infinity", "1 2", "1.00000000000000001", "1e999"],
)
def test_is_not_an_integer(output):
    assert graded({"type": "integer"}, output).passed is False


@pytest.mark.parametrize(
    ("output", "usually", "strictly"),
    [
        ('{"age": 3, "pet": {"name": "Rex"}}', True, True),
        ('{"age": 3.0}', True, False),
        ('{"age": 3, "extra": 1}', True, False),
        ('{"age": 3, "pet": {"extra": 1}}', True, False),
        ('```json\n{"age": 3}\n```', True, False),
        ('Here it is: {"age": 3}', False, False),
        ('{"age": "x", "age": 3}', False, False),
        ('{"age": 3,}', False, False),
        ("{}", False, False),
    ],
)
def test_strict(output, usually, strictly):
    assert graded(PERSON, output).passed is usually
    assert graded(PERSON, output, strict=True).passed is strictly


@pytest.mark.parametrize(
    ("schema", "output", "right"),
    [
        ({"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}, '{"a":1,"b":2}', True),
        ({"properties": {"a": {}}, "additionalProperties": {"type": "integer"}}, '{"b":2}', True),
        ({"type": "object"}, '{"b":2}', True),
        ({"properties": {"a": {}}}, '{"b":2}', False),
        ({"items": {"$ref": "#/$defs/p"}, "$defs": {"p": PERSON}}, '[{"age":1,"b":2}]', False),
        ({"properties": {"type": {"type": "number"}}}, '{"type":1.0}', True),
        ({"type": ["integer", "null"]}, "1e2", False),
        ({"$schema": "http://json-schema.org/draft-07/schema#", **PERSON}, '{"age":1}', True),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", **PERSON},
            '{"age":1,"b":1}',
            False,
        ),
    ],
)
def test_strict_follows_the_schemas_structure(schema, output, right):
    assert graded(schema, output, strict=True).passed is right


def test_a_schema_in_openais_wrapper_is_unwrapped():
    wrapped = {"name": "reply", "strict": True, "schema": {"type": "object"}}
    assert [graded(wrapped, output).passed for output in ("{}", "3")] == [True, False]


def test_the_reason_names_the_place():
    assert graded(PERSON, '{"age": 1, "pet": {"name": 7}}').reason.startswith("at /pet/name: 7 ")


def test_formats_are_checked_on_request():
    assert graded({"format": "date"}, '"2024-02-30"').passed is True
    assert graded({"format": "date"}, '"2024-02-30"', formats=True).passed is False


@pytest.mark.parametrize(
    ("schema", "right"),
    [(PERSON, True), (json.dumps(PERSON), True), (False, False), ({"type": "x"}, None), (7, None)],
)
def test_the_item_may_carry_the_schema(schema, right):
    assert JsonSchema().grade('{"age": 3}', Example("1", fields={"schema": schema})).passed is right


def test_a_schema_files_content_is_part_of_the_identity(registry):
    identities = []
    for kind in ("integer", "string"):
        Path("schema.json").write_text(json.dumps({"type": kind}))
        identities.append(identify(registry.grader("json_schema", schema="schema.json")))
    assert identities[0] != identities[1]


@pytest.fixture
def schema_server():
    """The address of a schema on a local server, and the requests that the server got."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/schema.json", requests
        server.shutdown()


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef", "$schema"])
def test_nothing_is_fetched(keyword, schema_server, tmp_path):
    url, requests = schema_server
    (tmp_path / "any.json").write_text("{}")
    for address in (url, (tmp_path / "any.json").as_uri()):
        with pytest.raises(InputError, match="not a usable JSON Schema"):
            JsonSchema({keyword: address})
        item = Example("1", fields={"schema": {keyword: address}})
        assert JsonSchema().grade("1", item).value is None
    assert requests == []


@pytest.mark.parametrize("output", ["[" * 200 + "]" * 200, "[" * 100_000], ids=["closed", "open"])
def test_deep_nesting_fails(output):
    assert "nested more than 100 deep" in graded(TREE, output).reason


def test_deep_values_under_a_recursive_schema_are_validated():
    assert graded(TREE, "[" * 20 + "]" * 20).passed is True
    assert graded(TREE, "[" * 20 + "1" + "]" * 20).passed is False


def test_exponential_validation_is_stopped(monkeypatch):
    monkeypatch.setattr(validation, "SECONDS", 0.5)
    grade = graded({"allOf": [TREE, TREE]}, "[" * 90 + "]" * 90, strict=True)
    assert grade.value is None
    assert "stopped at its limit" in grade.reason


@pytest.mark.parametrize(
    "output",
    [
        'Here it is:\n```json\n{"a": 1}\n```',
        '````json\n{"a": 1, "b": "```"}\n````\nAnything else?',
        '```json {"a": 1}```',
        '~~~\n{"a": 1}\n~~~',
    ],
)
def test_one_fenced_block_is_read_unless_strict(output):
    schema, item = {"required": ["a"]}, Example("1")
    assert JsonSchema(schema).grade(output, item).passed is True
    assert JsonSchema(schema, strict=True).grade(output, item).passed is False
    assert JsonSchema(schema).grade(f"{output}\n{output}", item).passed is False
