"""The browsable listing of a bench run's answers."""

from functools import partial

from rich.console import RenderableType
from rich.text import Text
from routelings.core.text import format_count
from routelings.lab.experiments.bench.results import BenchRun, VariantAnswer
from routelings.lab.experiments.bench.rubrics import Judgement
from routelings.views.charts import format_percent, get_score_style, render_truncated
from routelings.views.formatting import format_cost, format_duration
from routelings.views.listings import ItemListing, render_clipped, render_fields, render_fixed_width


def build_answers_listing(run: BenchRun) -> ItemListing[VariantAnswer]:
    """List the answers grouped by ticket."""
    by_ticket = zip(*map(run.list_answers, run.variants), strict=True)
    return ItemListing(
        title="Answers",
        items=[answer for answers in by_ticket for answer in answers],
        render_row=partial(_render_answer_row, variant_width=max(map(len, run.variants))),
        render_detail=_render_answer_detail,
        get_search_text=lambda answer: " ".join(
            (answer.variant, answer.ticket.text, answer.outcome.answer, answer.outcome.error)
        ),
    )


def _render_answer_row(answer: VariantAnswer, width: int, variant_width: int) -> Text:
    mark = (
        ("   ✗", "red")
        if answer.outcome.error
        else (f"{format_percent(answer.quality):>4}", get_score_style(answer.quality))
    )
    variant = render_fixed_width(answer.variant, min(variant_width, width // 3), "cyan")
    return Text.assemble(mark, "  ", variant, "  ", render_truncated(answer.ticket.text, width))


def _render_judgement(judgement: Judgement) -> Text:
    if judgement.error:
        return render_clipped(f"failed: {judgement.error}", "red")
    return Text.assemble(
        (f"{format_percent(judgement.score)} ", get_score_style(judgement.score)), render_clipped(judgement.reason)
    )


def _render_answer_detail(answer: VariantAnswer) -> RenderableType:
    outcome = answer.outcome
    ticket = answer.ticket
    tokens = format_count(outcome.input_tokens + outcome.output_tokens, "token")
    usage = (
        format_duration(outcome.seconds),
        format_count(outcome.calls, "call"),
        tokens,
        format_cost(outcome.cost),
        *outcome.models,
    )
    route = render_clipped(", ".join(outcome.labels))
    if answer.is_fallback:
        route += render_clipped(" (fallback)", "yellow")
    if outcome.labels and ticket.routes and not answer.is_correct:
        route += render_clipped(f" (expected {' or '.join(ticket.routes)})", "red")
    facts = "; ".join(fact.replace("|", " or ") for fact in ticket.facts)
    return render_fields(
        ("error", render_clipped(outcome.error, "red")),
        ("answer", render_clipped(outcome.answer)),
        ("facts", render_clipped(facts and f"{format_percent(answer.quality)} stated of: {facts}")),
        *((rubric, _render_judgement(judgement)) for rubric, judgement in answer.judgements.items()),
        ("route", route),
        ("usage", render_clipped(" · ".join(usage), "dim")),
        ("ticket", render_clipped(ticket.text, "italic")),
    )
