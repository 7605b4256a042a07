"""Update THRESHOLD and ROUTES in a router's source code, and preserve every other byte."""

import ast
from collections.abc import Sequence

from routelings.lab.scaffold.source import format_route


def replace_threshold(source: bytes, threshold: float) -> bytes | None:
    """Return None if THRESHOLD is not assigned a literal."""
    node = _find_assigned_value(source, "THRESHOLD")
    if not isinstance(node, ast.Constant):
        return None
    start, end = _get_byte_range(source, node)
    return source[:start] + repr(threshold).encode() + source[end:]


def append_routes(source: bytes, labels: Sequence[str]) -> bytes | None:
    """Return None unless ROUTES is a dict display whose last value is a call of `Route`."""
    node = _find_assigned_value(source, "ROUTES")
    match node:
        case ast.Dict(values=[*_, ast.Call(func=ast.Name(id="Route")) as last_route]):
            route_end = _get_byte_range(source, last_route)[1]
            brace_offset = _get_byte_range(source, node)[1] - 1
        case _:
            return None
    separator = source[route_end:brace_offset]  # only punctuation, whitespace and comments
    has_comma = any(b"," in line.partition(b"#")[0] for line in separator.splitlines())
    newline = "\r\n" if b"\r\n" in source else "\n"
    entries = "".join(f"\n{format_route(label)}" for label in labels) + "\n"
    return b"".join(
        [
            source[:route_end],
            b"" if has_comma else b",",
            separator.rstrip(),
            entries.replace("\n", newline).encode(),
            source[brace_offset:],
        ]
    )


def _find_assigned_value(source: bytes, name: str) -> ast.expr | None:
    """Return the value of the last top-level assignment to `name`; None also if `source` is not valid UTF-8 Python."""
    try:
        statements = ast.parse(source.decode("utf-8-sig")).body
    except SyntaxError, UnicodeDecodeError:
        return None
    for statement in reversed(statements):
        match statement:
            case ast.Assign(targets=[ast.Name(id=target)]) | ast.AnnAssign(target=ast.Name(id=target)) if (
                target == name
            ):
                return statement.value
    return None


def _get_byte_range(source: bytes, node: ast.expr) -> tuple[int, int]:
    assert node.end_lineno
    assert node.end_col_offset is not None
    lines = source.splitlines(keepends=True)
    start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
    return start, sum(map(len, lines[: node.end_lineno - 1])) + node.end_col_offset
