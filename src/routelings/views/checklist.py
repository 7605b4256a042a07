"""A verdict as a checklist by TODO."""

from rich.console import Group, RenderableType
from rich.text import Text
from routelings.core.text import truncate_text
from routelings.course.catalog import Challenge, ChallengeTodo
from routelings.course.check_report import CheckReport, CheckResult
from routelings.views.formatting import render_hanging_indent, render_inline_code, render_plain, render_problem


def render_check_mark(passed: bool) -> Text:
    return Text("✓", "bold green") if passed else Text("✗", "bold red")


def find_first_open_todo(challenge: Challenge, verdict: CheckReport) -> ChallengeTodo | None:
    return next((todo for todo in challenge.todos if todo.number not in verdict.completed_todos), None)


def _render_failure(check: CheckResult) -> RenderableType:
    lines = [render_inline_code(truncate_text(check.actual, 1200, 12))]
    if check.expected:
        lines.append(Text.assemble(("Expected: ", "dim"), render_inline_code(check.expected)))
    if check.location:
        lines.append(Text.assemble(("Look at ", "dim"), render_inline_code(check.location)))
    return Group(*lines)


def _render_todo(
    todo: ChallengeTodo, checks: list[CheckResult], problem_summary: str, *, is_next: bool, compact: bool
) -> RenderableType:
    """Explain only the first failed check, which usually causes the rest; in full if `is_next`."""
    title = Text.assemble((f"TODO {todo.number} ", "bold"), render_inline_code(todo.title))
    failed = next((check for check in checks if not check.passed), None)
    if failed is None:
        remarks = "; ".join(check.actual for check in checks if check.actual and not compact)
        return render_hanging_indent(
            render_check_mark(True), title.append(render_plain(f"  {remarks}" if remarks else "", "dim"))
        )
    rows: list[RenderableType] = [title]
    if is_next:
        for check in [failed] if compact else checks:
            name = render_inline_code(check.name, "dim" if check.passed else "")
            explained = check is failed and check.actual != problem_summary
            rows.append(
                render_hanging_indent(
                    render_check_mark(check.passed), Group(name, _render_failure(check)) if explained else name
                )
            )
    elif not compact and failed.actual != problem_summary:
        rows.append(render_inline_code(truncate_text(failed.actual, 300, 3), "dim"))
    return render_hanging_indent(render_check_mark(False), Group(*rows))


def render_checklist(
    challenge: Challenge, verdict: CheckReport, *, with_problem: bool = True, compact: bool = False
) -> RenderableType:
    """With `compact`, render only the TODO titles and the first failed check."""
    rows = [render_problem(verdict.problem)] if verdict.problem and with_problem else []
    problem_summary = verdict.problem.summary if verdict.problem else ""
    for todo in challenge.todos if verdict.loaded else ():
        checks = [check for check in verdict.checks if check.todo == todo.number]
        is_next = todo == find_first_open_todo(challenge, verdict)
        rows.append(_render_todo(todo, checks, problem_summary, is_next=is_next, compact=compact))
    return Group(*rows)
