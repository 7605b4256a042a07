"""The browsable listing of the decision log."""

from collections import Counter
from collections.abc import Sequence

from rich.console import RenderableType
from rich.text import Text
from routelings.lab.decision_log.decision import Decision
from routelings.views.charts import format_percent, render_truncated
from routelings.views.formatting import format_cost, get_label_style
from routelings.views.listings import (
    ItemListing,
    render_clipped,
    render_fields,
    render_fixed_width,
    render_route_counts,
)


def build_decisions_listing(decisions: Sequence[Decision]) -> ItemListing[Decision]:
    return ItemListing(
        title="Decisions",
        items=decisions,
        render_row=_render_decision_row,
        render_detail=_render_decision_detail,
        get_search_text=lambda decision: " ".join(
            (decision.query, _format_routes(decision), decision.reasoning, decision.model, decision.router)
        ),
        empty_message="No decision matches the filters above.",
    )


def render_decision_counts(decisions: Sequence[Decision]) -> RenderableType:
    return render_route_counts(
        Counter(route for decision in decisions for route in decision.routes or ("not routed",)), "decisions"
    )


def _format_routes(decision: Decision) -> str:
    labels = ", ".join(decision.routes) or "not routed"
    return f"{labels} (fallback)" if decision.fallback else labels


def _render_decision_row(decision: Decision, width: int) -> Text:
    return Text.assemble(
        (f"{decision.time.astimezone():%m-%d %H:%M}  ", "dim"),
        render_fixed_width(
            _format_routes(decision),
            min(20, width // 5),
            get_label_style(decision.routes[0]) if decision.routes else "bold",
        ),
        (f" {format_percent(decision.confidence):>4}  ", "dim"),
        render_truncated(decision.query, width),
    )


def _render_decision_detail(decision: Decision) -> RenderableType:
    confidence = "" if decision.confidence is None else f" · {format_percent(decision.confidence)} confidence"
    metadata = (
        f"{decision.time.astimezone():%Y-%m-%d %H:%M}",
        decision.router,
        decision.model,
        format_cost(decision.cost),
    )
    return render_fields(
        ("route", Text.assemble(render_clipped(_format_routes(decision), "bold"), (confidence, "dim"))),
        ("reasoning", render_clipped(decision.reasoning)),
        ("source", render_clipped(" · ".join(filter(None, metadata)), "dim")),
        ("text", render_clipped(decision.query, "italic")),
    )
