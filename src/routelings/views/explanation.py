"""Explain a trained classifier's decision."""

from rich.console import Group, RenderableType
from rich.text import Text
from routelings.runner.events import ClassificationDetails
from routelings.views.charts import build_table, render_score_bar, render_truncated
from routelings.views.formatting import get_label_style, render_plain

_MAX_ROUTES = 5


def render_trained_decision(details: ClassificationDetails | None) -> RenderableType:
    """`details` are those of the displayed route, if there is one."""
    note = Text("The classifier learned from labelled rows: it reads no prompt, and follows no rules.", "dim")
    if details is None or details.top_words is None:
        return Group(Text("The words that weighed most appear here when the classifier routes a ticket."), note)
    grid = build_table("route", "probability")
    for label, probability in sorted(details.probabilities.items(), key=lambda item: -item[1])[:_MAX_ROUTES]:
        style = get_label_style(label, details.options)
        grid.add_row(render_truncated(label, 24, style), render_score_bar(probability, 12, "cyan"))
    words = " · ".join(details.top_words) or "none"
    return Group(Text("Strongest words: ", "bold") + render_plain(words, "not bold"), grid, note)
