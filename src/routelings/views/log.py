"""Logged decisions, as `routelings log` prints them."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text
from routelings.core.text import truncate_to_line
from routelings.lab.decision_log.decision import Decision
from routelings.runner.route_line import format_labels
from routelings.views.formatting import format_cost, get_label_style, render_plain


def render_decisions(decisions: Sequence[Decision]) -> RenderableType:
    return Group(*map(render_decision, decisions))


def render_decision(decision: Decision) -> RenderableType:
    confidence = "" if decision.confidence is None else f"{decision.confidence:.0%}"
    details = filter(None, (confidence, decision.model, format_cost(decision.cost), decision.router))
    head = Text.assemble(
        (f"{decision.time.astimezone():%Y-%m-%d %H:%M}  ", "dim"),
        render_plain(
            format_labels(decision.routes), get_label_style(decision.routes[0]) if decision.routes else "bold"
        ),
        (" (fallback)" if decision.fallback else "", "yellow"),
        render_plain(f"  {' · '.join(details)}", "dim"),
    )
    body = [render_plain(truncate_to_line(decision.query, 200))]
    if decision.reasoning:
        body.append(render_plain(truncate_to_line(decision.reasoning, 200), "dim italic"))
    return Group(head, Padding(Group(*body), (0, 0, 0, 2), expand=False))
