"""Read and transform the JSON schemas of typed outputs. `oneOf`, `anyOf` and a list of types all count as unions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

type Schema = Mapping[str, Any]

_SCHEMA_KEYWORDS = ("items", "additionalProperties", "propertyNames")
_SCHEMA_LIST_KEYWORDS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SCHEMA_MAP_KEYWORDS = ("properties", "patternProperties", "$defs")


@dataclass(frozen=True, kw_only=True)
class ResolvedSchema:
    """A schema with its references followed and its unions flattened."""

    variants: tuple[Schema, ...]  # the non-null alternatives; none is a reference or a union
    keywords: Schema  # the keywords that apply to every variant
    nullable: bool


@dataclass(frozen=True, kw_only=True)
class LabelSet:
    """The enumerated values that a schema accepts, alone or as the items of an array."""

    values: Mapping[str, Any]  # label -> its JSON value
    descriptions: Mapping[str, str]  # label -> description, where the schema describes single labels
    is_list: bool
    is_exhaustive: bool  # False if a variant also accepts other values, as in `Literal["a"] | str`

    @property
    def labels(self) -> list[str]:
        return list(self.values)


def resolve_schema(schema: Schema | bool, definitions: Schema) -> ResolvedSchema:
    """`definitions` is the root schema's `$defs`. A reference cycle resolves to the empty schema."""
    if isinstance(schema, bool):
        return ResolvedSchema(variants=({},), keywords={}, nullable=False)
    keywords = dict(schema)
    if "$ref" in keywords:
        name = keywords.pop("$ref").rpartition("/")[2]
        members = [definitions.get(name, {})]
        definitions = {key: value for key, value in definitions.items() if key != name}
    elif len(keywords.get("allOf", ())) == 1:
        members = keywords.pop("allOf")
    elif "anyOf" in keywords or "oneOf" in keywords:
        members = [*keywords.pop("anyOf", ()), *keywords.pop("oneOf", ())]
    elif isinstance(keywords.get("type"), list):
        members = [{"type": type_name} for type_name in keywords.pop("type")]
    elif keywords.get("type") == "null":
        return ResolvedSchema(variants=(), keywords={}, nullable=True)
    else:
        return ResolvedSchema(variants=(keywords,), keywords=keywords, nullable=None in keywords.get("enum", ()))

    resolved_members = [resolve_schema(member, definitions) for member in members]
    non_null_members = [member for member in resolved_members if member.variants]
    nullable = any(member.nullable for member in resolved_members) or None in keywords.get("enum", ())
    variants = tuple(variant for member in non_null_members for variant in member.variants)
    if len(non_null_members) == 1:
        keywords = _merge_keywords(non_null_members[0].keywords, keywords)
    if len(variants) == 1:
        variants = (keywords,)
    elif keywords.keys() & {"enum", "const"}:
        variants = ({key: value for key, value in keywords.items() if key in ("enum", "const")},)
    return ResolvedSchema(variants=variants, keywords=keywords, nullable=nullable)


def _merge_keywords(inner: Schema, outer: Schema) -> dict[str, Any]:
    merged = {**inner, **outer}
    if descriptions := [schema["description"] for schema in (inner, outer) if schema.get("description")]:
        merged["description"] = "\n".join(descriptions)
    return merged


def get_label_set(schema: Schema | bool, definitions: Schema) -> LabelSet | None:
    """Return None if the schema enumerates no value."""
    variants = resolve_schema(schema, definitions).variants
    is_list = bool(variants) and all(variant.get("type") == "array" for variant in variants)
    variants = tuple(item for variant in variants for item in _get_item_variants(variant, definitions))
    values: dict[str, Any] = {}
    descriptions: dict[str, str] = {}
    for variant in variants:
        variant_values = [value for value in variant.get("enum", [variant.get("const")]) if value is not None]
        values.update((str(value), value) for value in variant_values)
        if len(variants) > 1 and len(variant_values) == 1 and variant.get("description"):
            descriptions[str(variant_values[0])] = variant["description"]
    if not values:
        return None
    is_exhaustive = all(variant.keys() & {"enum", "const"} for variant in variants)
    return LabelSet(values=values, descriptions=descriptions, is_list=is_list, is_exhaustive=is_exhaustive)


def _get_item_variants(variant: Schema, definitions: Schema) -> tuple[Schema, ...]:
    if variant.get("type") != "array":
        return (variant,)
    return resolve_schema(variant.get("items", {}), definitions).variants


def get_properties(root_schema: Schema | None) -> dict[str, ResolvedSchema]:
    """Resolve each field of an object schema, in order."""
    definitions = (root_schema or {}).get("$defs", {})
    properties = resolve_schema(root_schema or {}, definitions).keywords.get("properties", {})
    return {name: resolve_schema(schema, definitions) for name, schema in properties.items()}


def find_label_fields(root_schema: Schema | None) -> dict[str, LabelSet]:
    """Find the fields of an object schema that hold labels, in order. Callers take the first for the route."""
    definitions = (root_schema or {}).get("$defs", {})
    properties = resolve_schema(root_schema or {}, definitions).keywords.get("properties", {})
    return {name: labels for name, schema in properties.items() if (labels := get_label_set(schema, definitions))}


def transform_schema(
    schema: Schema, transform: Callable[[dict[str, Any], str], dict[str, Any]], name: str = ""
) -> dict[str, Any]:
    """Return a copy in which each subschema, innermost first, is replaced by `transform(subschema, name)`.

    `name` is that of the closest enclosing property or definition.
    """

    def transform_child(child: Schema | bool, child_name: str) -> Schema | bool:
        return child if isinstance(child, bool) else transform_schema(child, transform, child_name)

    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in _SCHEMA_KEYWORDS:
            copy[keyword] = transform_child(value, name)
        elif keyword in _SCHEMA_LIST_KEYWORDS:
            copy[keyword] = [transform_child(child, name) for child in value]
        elif keyword in _SCHEMA_MAP_KEYWORDS:
            copy[keyword] = {child_name: transform_child(child, child_name) for child_name, child in value.items()}
    return transform(copy, name)


def collect_descriptions(schema: Schema) -> list[str]:
    """Return the description of every subschema, innermost first."""
    descriptions: list[str] = []

    def record_description(subschema: dict[str, Any], _name: str) -> dict[str, Any]:
        if description := subschema.get("description"):
            descriptions.append(description)
        return subschema

    transform_schema(schema, record_description)
    return descriptions
