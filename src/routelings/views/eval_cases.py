"""The eval report's sections on individual cases: misroutes, failures and changes."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.console import Group, RenderableType
from rich.text import Text
from routelings.core.text import format_count, truncate_to_line
from routelings.lab.experiments.evaluation.comparison import AbstentionComparison, RunComparison
from routelings.lab.experiments.evaluation.scores import EvalScores, ScoredCase
from routelings.runner.events import ABSTAIN_LABEL
from routelings.views.charts import format_percent, render_section, render_truncated
from routelings.views.formatting import render_hanging_indent, render_plain

MAX_DISPLAYED_CASES = 5


def _render_single_line(text: str, style: str = "") -> Text:
    line = render_plain(truncate_to_line(text, 400), style)
    line.no_wrap = True
    line.overflow = "ellipsis"
    return line


def format_predicted_labels(labels: Sequence[str]) -> str:
    return "not routed" if tuple(labels) == (ABSTAIN_LABEL,) else ", ".join(labels) or "no route"


def format_decision(result: ScoredCase) -> str:
    return (
        f"{format_predicted_labels(result.outcome.labels)} (fallback)"
        if result.is_fallback
        else format_predicted_labels(result.predicted)
    )


def _render_hidden_count(hidden_count: int) -> list[RenderableType]:
    return [Text(f"and {hidden_count:,} more", "dim")] if hidden_count > 0 else []


def render_scored_case(result: ScoredCase, *, multi_label: bool = False, max_characters: int = 145) -> RenderableType:
    outcome = result.outcome
    confidence = "" if outcome.confidence is None else f" · {format_percent(outcome.confidence)} confidence"
    head = Text.assemble(
        render_truncated((" and " if multi_label else " or ").join(result.case.labels), 80, "green"),
        " → ",
        render_truncated(format_decision(result), 80, "green" if result.is_correct else "red"),
        (f"{confidence} · line {result.case.line}", "dim"),
    )
    reasoning = [render_plain(truncate_to_line(outcome.reasoning, max_characters), "dim")] if outcome.reasoning else []
    return render_hanging_indent(
        Text("✗", "red"), Group(head, render_plain(truncate_to_line(result.case.text, max_characters)), *reasoning)
    )


def interleave_by_error_kind(results: Sequence[ScoredCase]) -> list[ScoredCase]:
    """Order round-robin over (expected, predicted) pairs: frequent pairs first, by descending confidence."""
    kinds: dict[object, list[ScoredCase]] = {}
    for result in sorted(results, key=lambda result: -(result.outcome.confidence or 0)):
        kinds.setdefault((result.case.labels, result.decision), []).append(result)
    rounds = zip_longest(*sorted(kinds.values(), key=len, reverse=True))
    return [result for batch in rounds for result in batch if result]


def render_misroute_sections(scores: EvalScores, *, show_all: bool = False) -> list[RenderableType]:
    sections = []
    for heading, results, limit in (
        ("Misroutes", scores.misroutes, MAX_DISPLAYED_CASES),
        ("Not routed", scores.abstentions, 2),
        ("Fallbacks", scores.fallbacks, 2),
    ):
        if results:
            displayed = interleave_by_error_kind(results)[: None if show_all else limit]
            cases = (
                render_scored_case(result, multi_label=scores.multi_label, max_characters=600 if show_all else 145)
                for result in displayed
            )
            subtitle = (
                f"{len(displayed):,} of {len(results):,}" if len(displayed) < len(results) else f"{len(results):,}"
            )
            sections.append(render_section(heading, *cases, subtitle=subtitle))
    return sections


def render_failures(failures: Sequence[tuple[int, str, str]], *, show_all: bool = False) -> list[RenderableType]:
    """Render `failures`, given as (line number, text, cause), grouped by cause."""
    causes: dict[str, list[RenderableType]] = {}
    for line, text, cause in failures:
        causes.setdefault(cause, []).append(_render_single_line(f"line {line}: {text}", "dim"))
    limit = len(failures) if show_all else MAX_DISPLAYED_CASES
    blocks: list[RenderableType] = [
        render_hanging_indent(
            Text("✗", "red"),
            Group(render_plain(cause, "red"), *cases[:limit], *_render_hidden_count(len(cases) - limit)),
        )
        for cause, cases in sorted(causes.items(), key=lambda item: -len(item[1]))[:limit]
    ]
    return blocks + _render_hidden_count(len(causes) - limit)


def _format_p_value(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.{3 if p_value < 0.1 else 2}f}"


def _render_abstention_summary(change: AbstentionComparison, previous: str) -> Text:
    has_fewer = change.misroute_count < change.previous_misroute_count
    style = "" if not change.is_significant else "bold green" if has_fewer else "bold red"
    direction = "fewer" if has_fewer else "more"
    return Text.assemble(
        render_plain(f"{previous}; misroutes {change.previous_misroute_count:,} → {change.misroute_count:,}: "),
        (f"significantly {direction}" if change.is_significant else "not significant", style),
        (f" ({_format_p_value(change.p_value)})", "dim"),
        f"\ncoverage {format_percent(change.previous_coverage)} → {format_percent(change.coverage)}",
    )


def render_change_summary(change: RunComparison, model: str) -> Text:
    previous = format_percent(change.previous_accuracy, 1) + (
        "" if change.previous_run.model == model else f" on {change.previous_run.model}"
    )
    if change.abstention:
        return _render_abstention_summary(change.abstention, previous)
    if not change.fixed and not change.regressed:
        return render_plain(f"{previous}, with the same cases correct")
    style = "" if not change.is_significant else "bold green" if change.accuracy_delta > 0 else "bold red"
    direction = "better" if change.accuracy_delta > 0 else "worse"
    verdict = f"significantly {direction}" if change.is_significant else "not significant"
    counts = f"{previous}; {len(change.fixed):,} fixed, {len(change.regressed):,} regressed: "
    return Text.assemble(render_plain(counts), (verdict, style), (f" ({_format_p_value(change.p_value)})", "dim"))


def render_changed_cases(change: RunComparison, *, show_all: bool = False) -> RenderableType:
    rows: list[RenderableType] = []
    groups = (
        ("regressed", "red", [result for result in change.regressed if result.predicted != (ABSTAIN_LABEL,)]),
        ("abstained", "yellow", [result for result in change.regressed if result.predicted == (ABSTAIN_LABEL,)]),
        ("fixed", "green", change.fixed),
    )
    for mark, style, results in groups:
        displayed = results if show_all else results[:3]
        for result in displayed:
            previous_labels = format_predicted_labels(change.previous_run.predictions[result.key])
            transition = f"was {previous_labels}, now {format_predicted_labels(result.decision)}"
            rows.append(
                render_hanging_indent(
                    Text(mark, style),
                    Group(_render_single_line(result.case.text), _render_single_line(transition, "dim")),
                )
            )
        rows += _render_hidden_count(len(results) - len(displayed))
    return render_section(
        "Since the previous run", *rows, subtitle=f"on the {format_count(change.shared_count, 'case')} in both runs"
    )
