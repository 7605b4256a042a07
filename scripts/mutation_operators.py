"""Generate the single-edit mutants of a reference's TODO regions."""

import ast
import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from routelings.course.catalog import Challenge

_COMPARISON_SWAPS: dict[type[ast.cmpop], tuple[type[ast.cmpop], ...]] = {
    ast.Lt: (ast.LtE, ast.GtE),
    ast.LtE: (ast.Lt, ast.Gt),
    ast.Gt: (ast.GtE, ast.LtE),
    ast.GtE: (ast.Gt, ast.Lt),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
}
_ARITHMETIC_SWAPS: dict[type[ast.operator], type[ast.operator]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
}
_NAME_SWAPS = {
    "min": "max",
    "max": "min",
    "any": "all",
    "all": "any",
    "model": "small_model",
    "small_model": "model",
    "request_limit": "tool_calls_limit",
    "search": "match",
    "fullmatch": "match",
}
_REMOVABLE_METHODS = {"strip", "lstrip", "rstrip", "lower", "casefold", "fromkeys", "escape"}
_REMOVABLE_FUNCTIONS = {"sorted", "reversed", "set", "abs"}
_BASE_EXCEPTIONS = {"OutputRetriesExceeded": "AgentRunError", "UsageLimitExceeded": "AgentRunError"}
_MAX_DESCRIPTION_LENGTH = 70


@dataclass(frozen=True, kw_only=True)
class Mutant:
    todo: int
    line_number: int
    description: str  # unique within a challenge, and independent of line numbers
    source: str


def _copy_with(node: ast.AST, **fields: object) -> ast.AST:
    mutated = copy.copy(node)
    for name, value in fields.items():
        setattr(mutated, name, value)
    return mutated


def _omit_each[Item](items: list[Item]) -> Iterator[list[Item]]:
    return (items[:index] + items[index + 1 :] for index in range(len(items)))


def _mutate_handler(handler: ast.ExceptHandler) -> Iterator[ast.AST]:
    """Widen the caught type, or replace it with `()`, which catches nothing."""
    caught = ast.unparse(handler.type) if handler.type else ""
    replacements = ["()"] if "Exception" in caught.strip("()").split(", ") else ["()", "Exception"]
    if caught in _BASE_EXCEPTIONS:
        replacements.append(f"__import__('pydantic_ai').{_BASE_EXCEPTIONS[caught]}")
    if isinstance(handler.type, ast.Tuple):
        replacements += [ast.unparse(element) for element in handler.type.elts]
    return (_copy_with(handler, type=ast.parse(text, mode="eval").body) for text in replacements)


def _mutate_call(call: ast.Call) -> Iterator[ast.AST]:
    yield from (_copy_with(call, keywords=keywords) for keywords in _omit_each(call.keywords))
    match call:
        case ast.Call(func=ast.Attribute(attr=name, value=receiver)) if name in _REMOVABLE_METHODS:
            yield call.args[0] if name in ("fromkeys", "escape") else receiver
        case ast.Call(func=ast.Name(id=name), args=[argument]) if name in _REMOVABLE_FUNCTIONS:
            yield argument


def _mutate_node(node: ast.AST, global_by_parameter: dict[str, str]) -> Iterator[ast.AST]:
    """Yield the replacements of `node`. Strings that contain a space are free text, and are not mutated."""
    match node:
        case ast.ExceptHandler():
            yield from _mutate_handler(node)
        case ast.Call():
            yield from _mutate_call(node)
        case ast.Compare(ops=operators):
            for index, operator in enumerate(operators):
                for swap in _COMPARISON_SWAPS[type(operator)]:
                    yield _copy_with(node, ops=[*operators[:index], swap(), *operators[index + 1 :]])
        case ast.BoolOp(op=operator, values=values):
            yield _copy_with(node, op=ast.Or() if isinstance(operator, ast.And) else ast.And())
            yield from (_copy_with(node, values=remaining) for remaining in _omit_each(values))
        case ast.BinOp(op=operator) if type(operator) in _ARITHMETIC_SWAPS:
            yield _copy_with(node, op=_ARITHMETIC_SWAPS[type(operator)]())
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.If() | ast.IfExp():
            yield from (_copy_with(node, test=ast.Constant(value)) for value in (True, False))
        case ast.comprehension(ifs=conditions):
            yield from (_copy_with(node, ifs=remaining) for remaining in _omit_each(conditions))
        case ast.Subscript(slice=ast.Slice(), ctx=ast.Load(), value=sequence):
            yield sequence
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Constant(value=str(value)) if value.isidentifier():
            yield ast.Constant(f"{value}_mutated")
        case ast.FormattedValue():
            yield ast.Constant("")
        case ast.Name(id=name, ctx=ast.Load()) if replacement := global_by_parameter.get(name) or _NAME_SWAPS.get(name):
            yield ast.Name(replacement)
        case ast.Attribute(attr=name) if name in _NAME_SWAPS and not name.endswith("model"):
            yield _copy_with(node, attr=_NAME_SWAPS[name])
        case ast.keyword(arg=str(name)) if name in _NAME_SWAPS and not name.endswith("model"):
            yield _copy_with(node, arg=_NAME_SWAPS[name])
        case ast.Expr(value=ast.Constant()):
            pass  # a docstring
        case ast.AugAssign(target=target, value=value):
            yield from (ast.Pass(), ast.Assign([target], value, lineno=node.lineno))
        case ast.Continue():
            yield from (ast.Pass(), ast.Break())
        case ast.Expr() | ast.Assign() | ast.Return() | ast.Raise() | ast.Break():
            yield ast.Pass()


class _NodeReplacer(ast.NodeTransformer):
    def __init__(self, original: ast.AST, replacement: ast.AST) -> None:
        self._original = original
        self._replacement = replacement

    def visit(self, node: ast.AST) -> ast.AST:
        """Return a mutated copy of `node`, leaving the original tree intact."""
        if node is self._original:
            return self._replacement
        lists = {name: list(value) for name, value in ast.iter_fields(node) if isinstance(value, list)}
        return self.generic_visit(_copy_with(node, **lists))


def _walk_expressions(node: ast.AST) -> Iterator[ast.AST]:
    """Yield `node` and its descendants in source order, except type annotations of functions."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.arg) and child is not getattr(node, "returns", None):
            yield from _walk_expressions(child)


def _describe_edit(original: ast.AST, replacement: ast.AST) -> str:
    before, after = (ast.unparse(node).strip().partition("\n")[0] for node in (original, replacement))
    if isinstance(original, ast.Call) and isinstance(replacement, ast.Call) and replacement.func is original.func:
        (keyword,) = set(original.keywords) - set(replacement.keywords)
        return f"{ast.unparse(original.func)}() without {keyword.arg}"
    return f"{before[:_MAX_DESCRIPTION_LENGTH]} -> {after[:_MAX_DESCRIPTION_LENGTH]}"


def _map_lines_to_todos(challenge: Challenge) -> dict[int, int]:
    todo_by_line = {}
    for todo in challenge.todos:
        for replacement in todo.replacements:
            first_line = challenge.reference.partition(replacement.reference)[0].count("\n") + 1
            for offset in range(len(replacement.reference.splitlines())):
                todo_by_line[first_line + offset] = todo.number
    return todo_by_line


def generate_mutants(challenge: Challenge) -> Iterator[Mutant]:
    tree = ast.parse(challenge.reference)
    todo_by_line = _map_lines_to_todos(challenge)
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    global_by_lowercase_name = {name.lower(): name for name in names if name.isupper()}
    description_counts: Counter[str] = Counter()
    for statement in tree.body:
        parameters = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
        global_by_parameter = {name: value for name, value in global_by_lowercase_name.items() if name in parameters}
        for node in _walk_expressions(statement):
            line_number = getattr(node.target if isinstance(node, ast.comprehension) else node, "lineno", 0)
            if line_number not in todo_by_line:
                continue
            for replacement in _mutate_node(node, global_by_parameter):
                description = f"{getattr(statement, 'name', 'module')}: {_describe_edit(node, replacement)}"
                description_counts[description] += 1
                occurrence = description_counts[description]
                yield Mutant(
                    todo=todo_by_line[line_number],
                    line_number=line_number,
                    description=description if occurrence == 1 else f"{description} #{occurrence}",
                    source=ast.unparse(_NodeReplacer(node, replacement).visit(tree)),
                )
