"""Parse the prompt of a typed output: the instructions, and the descriptions in its schema."""

from dataclasses import replace

from routelings.models.matcher.enum_names import find_member_names
from routelings.models.matcher.masking import END_OF_SECTION
from routelings.models.matcher.output_schema import OutputField, OutputSchema
from routelings.models.matcher.parsed_prompt import ParsedPrompt
from routelings.models.matcher.prompt_parser import parse_prompt

_DEFAULT_DESCRIPTION = "The final response which ends this conversation"  # pydantic-ai's text, not the user's


def parse_output_prompt(instructions: str, description: str, output_schema: OutputSchema) -> dict[str, ParsedPrompt]:
    """Return the parsed prompt of each label field, by field name. `description` is the output tool's."""
    label_fields = _collect_label_fields(output_schema)
    sections = [instructions, description.replace(_DEFAULT_DESCRIPTION, ""), output_schema.description]
    prompt = END_OF_SECTION.join([*sections, *(output_field.description for output_field in label_fields)])
    names_by_field = {
        output_field.name: find_member_names(output_field.title, output_field.options, prompt)
        or {label: label for label in output_field.options}
        for output_field in label_fields
    }
    label_descriptions = {
        names_by_field[output_field.name][label]: text
        for output_field in label_fields
        for label, text in output_field.label_descriptions.items()
    }
    # Parse all fields' labels together, so that one field's descriptions end where another's begin.
    groups = [list(names.values()) for names in names_by_field.values()]
    all_names = list(dict.fromkeys(name for group in groups for name in group))
    parsed_prompt = parse_prompt(prompt, all_names, label_descriptions, groups)
    entries = {entry.label: entry for entry in parsed_prompt.labels}
    return {
        field_name: replace(
            parsed_prompt,
            labels=tuple(
                replace(entries[name], label=label, member_name="" if name == label else name)
                for label, name in names.items()
            ),
        )
        for field_name, names in names_by_field.items()
    }


def _collect_label_fields(output_schema: OutputSchema) -> list[OutputField]:
    return output_schema.label_fields + [
        item_field
        for output_field in output_schema.fields
        if output_field.item_schema
        for item_field in _collect_label_fields(output_field.item_schema)
    ]
