"""Render the source code of a new router. Labels and examples are inserted only as string literals."""

import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from rich.cells import cell_len
from routelings.datasets.labels import label_key
from routelings.lab.scaffold.layout import get_classifier_path
from routelings.lab.training.options import find_out_of_scope_label

MAX_LINE_WIDTH = 120
_CATCH_ALL_KEYS = ("other", "others", "general", "misc", "miscellaneous", "unknown", "outofscope", "oos", "default")


def select_default_route(labels: Sequence[str]) -> str:
    """Return the catch-all among `labels`, or "general" if there is none."""
    labels_by_key = {label_key(label): label for label in labels}
    catch_all = next((labels_by_key[key] for key in _CATCH_ALL_KEYS if key in labels_by_key), None)
    return catch_all or find_out_of_scope_label(labels) or "general"


def generate_router_source(
    name: str, examples: Mapping[str, Sequence[str]], *, standalone_model: str | None = None
) -> str:
    """`standalone_model` is the pydantic-ai model of a file that does not import routelings."""
    included_tag = "standalone" if standalone_model else "routelings"
    excluded_tag = "routelings" if standalone_model else "standalone"
    template = files(__package__).joinpath("router.py.template").read_text(encoding="utf-8")
    template = re.sub(rf"(?m)^.*  #{excluded_tag}\n|  #{included_tag}$", "", template)
    return Template(template).substitute(
        name=name,
        spec=_format_literal(standalone_model or ""),
        model="ROUTER_MODEL" if standalone_model else "model",
        deferred=", defer_model_check=True" if standalone_model else "",
        default=_format_literal(select_default_route(list(examples))),
        routes="\n".join(format_route(label, texts) for label, texts in examples.items()),
    )


def generate_trained_router_source(router: Path, labels: Sequence[str], *, threshold: float) -> str:
    template = files(__package__).joinpath("trained_router.py.template").read_text(encoding="utf-8")
    return Template(template).substitute(
        name=router.stem,
        classifier=_format_literal(get_classifier_path(router).name),
        threshold=round_threshold(threshold),
        candidate_count=min(5, max(2, len(labels) // 2)),
        default=_format_literal(select_default_route(labels)),
        routes="\n".join(map(format_route, labels)),
    )


def round_threshold(threshold: float) -> float:
    """Return the value of THRESHOLD for a recommended `threshold`."""
    return round(threshold, 3)


def format_route(label: str, examples: Sequence[str] | None = None) -> str:
    """Format an entry of ROUTES. A trained router's `Route` has no `examples`."""
    examples_line = "" if examples is None else f"        examples={_format_list(examples, indent=8)},\n"
    policy = f"You handle requests in the category {label.replace('_', ' ').rstrip('.')}."
    return (
        f"    {_format_literal(label)}: Route(\n"
        f'        description="",\n'
        f"{_format_wrapped_string(policy, 8, 'policy=')}\n"
        f"{examples_line}    ),"
    )


def _format_list(texts: Sequence[str], indent: int) -> str:
    items = "".join(f"{_format_wrapped_string(text, indent + 4)}\n" for text in texts)
    return f"[\n{items}{' ' * indent}]" if texts else "[]"


def _format_wrapped_string(text: str, indent: int, prefix: str = "") -> str:
    indentation = " " * indent
    line = f"{indentation}{prefix}{_format_literal(text)},"
    if cell_len(line) <= MAX_LINE_WIDTH:
        return line
    segments = [""]
    for word in re.findall(r"\S{1,10} ?|\s" if " " not in text else r"\S{1,40} ?|\s", text):
        if segments[-1] and indent + 4 + cell_len(_format_literal(segments[-1] + word)) > MAX_LINE_WIDTH:
            segments.append("")
        segments[-1] += word
    body = "".join(f"{indentation}    {_format_literal(segment)}\n" for segment in segments)
    return f"{indentation}{prefix}(\n{body}{indentation}),"


def _format_literal(text: str) -> str:
    """Like `repr`, but with the quote character that ruff's formatter selects."""
    quote = "'" if text.count('"') > text.count("'") else '"'
    return quote + "".join(f"\\{char}" if char == quote else repr(char)[1:-1] for char in text) + quote
