"""Playground views: a ticket's routing reasoning, the guess result and the history row."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text
from routelings.core.text import truncate_to_line
from routelings.lab.playground.playground import PlaygroundTurn, RouteLabels
from routelings.runner.events import Route
from routelings.runner.record import CaseRecord
from routelings.views.case import render_provider_warning
from routelings.views.charts import format_percent
from routelings.views.formatting import get_label_style, render_plain

_MAX_REASONS = 4


def format_ticket_summary(ticket: str, max_characters: int) -> str:
    """Format `ticket` on one line, with a separator between its subject and its body."""
    return truncate_to_line(ticket.strip().replace("\n", " · ", 1), max_characters)


def render_labels(labels: RouteLabels | None, routes: RouteLabels, width: int = 28) -> Text:
    if not labels:
        return Text("no route", "dim") if labels is None else Text("?", "bold yellow")
    return Text(",").join(
        render_plain(truncate_to_line(label, width), get_label_style(label, routes)) for label in labels[:6]
    )


def render_reasoning(selected_routes: Sequence[Route], routes: RouteLabels) -> Iterator[RenderableType]:
    if failed_route := next((route for route in selected_routes if route.provider_error), None):
        yield render_provider_warning(failed_route)
    for route in selected_routes[:_MAX_REASONS]:
        prefix: list[Text | str] = [render_labels(route.labels, routes), " "] if len(selected_routes) > 1 else []
        yield Text.assemble(
            *prefix,
            render_plain(truncate_to_line(route.reasoning, 300 // min(len(selected_routes), _MAX_REASONS)), "italic"),
        )
    # The classifier's labels may not be routes: code can map a difficulty to a route, for example.
    probabilities = selected_routes[0].classification.probabilities if selected_routes else {}
    if probabilities and set(probabilities).isdisjoint(routes):
        top_labels = sorted(probabilities, key=lambda label: -probabilities[label])[:_MAX_REASONS]
        yield render_plain(
            " · ".join(f"{truncate_to_line(label, 24)} {format_percent(probabilities[label])}" for label in top_labels),
            "dim",
        )
    elif (
        not probabilities
        and selected_routes
        and (confidence := selected_routes[0].classification.confidence) is not None
    ):
        yield Text(f"The model reports {format_percent(confidence)} confidence.", "dim")


def is_guess_correct(guess: str, record: CaseRecord) -> bool:
    return guess in (record.all_labels or ("?",))


def render_guess_result(guess: str, record: CaseRecord, turns: Sequence[PlaygroundTurn]) -> Text:
    guess_results = [
        is_guess_correct(turn.guess, turn.get_record()) for turn in turns if turn.guess and turn.get_record().routes
    ]
    verdict = ("✓ As you guessed.", "bold green") if is_guess_correct(guess, record) else None
    return Text.assemble(
        verdict or render_plain(f"✗ You guessed {truncate_to_line(guess, 40)}.", "bold yellow"),
        (f" {sum(guess_results)} of {len(guess_results)} so far.", "dim"),
    )


def render_turn_route(turn: PlaygroundTurn, routes: RouteLabels) -> Text:
    line = render_labels(turn.initial_labels, routes)
    if turn.has_route_changed:
        line = Text.assemble(("≠ ", "bold yellow"), line, " → ", render_labels(turn.current_labels, routes))
    elif turn.initial_labels is None and turn.get_record().problem:
        line = Text("failed", "red")
    elif turn.initial_labels is None and not (turn.sides and turn.get_record().done and not turn.is_cancelled):
        line = Text("…", "dim")
    if turn.saved_labels:
        is_correct = set(turn.saved_labels) & set(turn.current_labels or ("?",))
        line.append(
            render_plain(
                f" {'✓ saved as' if is_correct else '✗ should be'} {truncate_to_line(','.join(turn.saved_labels), 30)}",
                "green" if is_correct else "red",
            )
        )
    return line
