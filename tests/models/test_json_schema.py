import json

import pytest
from routelings.models.json_schema import collect_descriptions, find_label_fields, get_properties, transform_schema
from routelings.models.local.schemas import build_grammar
from routelings.models.matcher.output_schema import parse_output_schema

ENUM = {"enum": ["billing", "sales"]}
CONSTANTS = [{"const": "billing", "description": "invoices"}, {"const": "sales", "description": "quotes"}]
NULL = {"type": "null"}
REFERENCE = {"$ref": "#/$defs/Route"}


def build_object_schema(field_schema):
    return {"type": "object", "properties": {"route": field_schema}, "$defs": {"Route": {"oneOf": CONSTANTS}}}


@pytest.mark.parametrize(
    ("field_schema", "is_list", "nullable", "is_described"),
    [
        (ENUM, False, False, False),
        ({"type": ["string", "null"], **ENUM}, False, True, False),
        ({"anyOf": CONSTANTS}, False, False, True),
        ({"oneOf": CONSTANTS}, False, False, True),
        ({"oneOf": [*CONSTANTS, NULL]}, False, True, True),
        ({"allOf": [REFERENCE]}, False, False, True),
        ({"anyOf": [REFERENCE, NULL]}, False, True, True),
        ({"type": "array", "items": REFERENCE}, True, False, True),
        ({"oneOf": [{"type": "array", "items": ENUM}, NULL]}, True, True, False),
    ],
)
def test_runner_and_matcher_read_the_same_labels(field_schema, is_list, nullable, is_described):
    schema = build_object_schema(field_schema)
    expected_descriptions = {"billing": "invoices", "sales": "quotes"} if is_described else {}
    label_set = find_label_fields(schema)["route"]
    assert label_set.labels == ["billing", "sales"]
    assert label_set.is_list == is_list
    assert label_set.descriptions == expected_descriptions
    (field,) = parse_output_schema(schema).fields
    assert list(field.options) == ["billing", "sales"]
    assert field.kind == ("choices" if is_list else "choice")
    assert field.nullable == nullable
    assert field.label_descriptions == expected_descriptions


def test_a_union_with_free_text_is_not_exhaustive():
    schema = build_object_schema({"oneOf": [ENUM, {"type": "string"}]})
    assert not find_label_fields(schema)["route"].is_exhaustive
    assert not parse_output_schema(schema).is_answerable


def test_recursive_references_terminate():
    node = {"type": "object", "properties": {"route": ENUM, "child": {"$ref": "#/$defs/Loop"}}}
    schema = {"$ref": "#/$defs/Node", "$defs": {"Node": node, "Loop": {"anyOf": [{"$ref": "#/$defs/Loop"}, NULL]}}}
    assert list(find_label_fields(schema)) == ["route"]
    assert get_properties(schema)["child"].nullable


def test_only_subschemas_are_visited():
    schema = {"properties": {"description": {"oneOf": CONSTANTS, "default": {"description": "a value"}}}}
    assert collect_descriptions(schema) == ["invoices", "quotes"]
    transformed = transform_schema(schema, lambda subschema, name: subschema | {"title": name})
    assert transformed["properties"]["description"]["oneOf"][0]["title"] == "description"
    assert "title" not in CONSTANTS[0]


@pytest.mark.parametrize("field_schema", [{"oneOf": [{"type": "string"}, NULL]}, {"type": ["string", "null"]}])
def test_the_grammar_bounds_a_string_in_any_union(field_schema):
    grammar = build_grammar(build_object_schema(field_schema), max_string_length=17)
    bounded = json.loads(grammar.partition("%json ")[2])
    assert [variant["maxLength"] for variant in get_properties(bounded)["route"].variants] == [17]
