"""The eval report's sections on precision and recall, confusion, and accuracy by confidence threshold."""

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import Measurement
from rich.text import Text
from routelings.core.text import format_count
from routelings.lab.experiments.evaluation.scores import EvalScores, RouteScore
from routelings.runner.events import ABSTAIN_LABEL
from routelings.views.charts import (
    build_table,
    format_percent,
    render_bar,
    render_score_bar,
    render_section,
    render_truncated,
)

MAX_MATRIX_ROUTES = 12
MAX_WORST_ROWS = 8
_SHADES = " ░▒▓█"


def render_route_scores(scores: EvalScores, *, show_all: bool = False) -> RenderableType:
    routes = scores.routes
    subtitle = ""
    if len(routes) > MAX_MATRIX_ROUTES:
        routes = sorted(routes, key=compute_f1_score)
        if not show_all:
            subtitle = f"lowest F1: {MAX_WORST_ROWS} of {len(routes):,}"
            routes = routes[:MAX_WORST_ROWS]
    grid = build_table("", ">cases", "recall", "precision")
    for route in routes:
        grid.add_row(
            render_truncated(route.label),
            f"{route.case_count:,}",
            render_score_bar(route.recall, 8),
            render_score_bar(route.precision, 8),
        )
    return render_section("Routes", grid, subtitle=subtitle or "recall: of expected · precision: of predicted")


def compute_f1_score(route: RouteScore) -> float:
    return 2 * route.correct_count / (route.case_count + route.predicted_count)


def _format_predicted_label(label: str) -> str:
    return "(not routed)" if label == ABSTAIN_LABEL else label


class _ConfusionMatrix:
    """Column headers are route labels if they fit, otherwise row numbers."""

    def __init__(self, scores: EvalScores) -> None:
        self._scores = scores
        self._rows = [route.label for route in scores.routes]
        self._columns = self._rows + sorted({routed for _, routed in scores.confusion} - set(self._rows))

    def _build_table(self, *, numbered: bool) -> RenderableType:
        numbers = {label: str(number) for number, label in enumerate(self._rows, 1)} if numbered else {}
        headers = [
            f">{numbers.get(label) or render_truncated(_format_predicted_label(label), 14).plain}"
            for label in self._columns
        ]
        grid = build_table("", *headers, padding=1)
        for route in self._scores.routes:
            if route.case_count:
                label = render_truncated(f"{numbers[route.label]:>2} {route.label}" if numbered else route.label)
                grid.add_row(label, *(self._render_cell(route, column) for column in self._columns))
            elif numbered:
                grid.add_row(render_truncated(f"{numbers[route.label]:>2} {route.label}", style="dim"))
        return grid

    def _render_cell(self, route: RouteScore, column: str) -> Text:
        case_count = self._scores.confusion[route.label, column]
        if not case_count:
            return Text("·", "dim")
        fraction = case_count / route.case_count
        shade = _SHADES[1 + (fraction > 0.1) + (fraction > 0.3) + (fraction > 0.7)]
        return Text(f"{case_count}{shade}", "green" if column == route.label else "red")

    def _build_fitting_table(self, console: Console, options: ConsoleOptions) -> RenderableType:
        named = self._build_table(numbered=False)
        required_width = Measurement.get(console, options.update_width(1000), named).maximum
        return named if required_width <= options.max_width else self._build_table(numbered=True)

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement.get(console, options, self._build_fitting_table(console, options))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self._build_fitting_table(console, options)


def render_confusion(scores: EvalScores, *, show_all: bool = False) -> RenderableType:
    if len(scores.routes) <= MAX_MATRIX_ROUTES:
        return render_section("Confusion", _ConfusionMatrix(scores), subtitle="rows: expected; columns: predicted")
    pairs = [(pair, cases) for pair, cases in scores.confusion.most_common() if pair[0] != pair[1]]
    displayed = pairs if show_all else pairs[:MAX_WORST_ROWS]
    grid = build_table("expected", "predicted", ">cases", "")
    for (expected, routed), cases in displayed:
        grid.add_row(
            render_truncated(expected),
            render_truncated(_format_predicted_label(routed)),
            f"{cases:,}",
            render_bar(cases / pairs[0][1], 6, "red"),
        )
    return render_section(
        "Confusion", grid, subtitle=f"most frequent: {len(displayed):,} of {format_count(len(pairs), 'pair')}"
    )


def render_coverage(scores: EvalScores) -> RenderableType:
    grid = build_table("threshold", *(f">{row.threshold:.1f}" for row in scores.coverage))
    grid.add_row("coverage", *(format_percent(row.coverage) for row in scores.coverage))
    grid.add_row("accuracy", *(format_percent(row.accuracy) for row in scores.coverage))
    subtitle = "accuracy by confidence threshold"
    if (error := scores.calibration_error) is not None:
        subtitle += f" · calibration error {error:.2f}"
    return render_section("Confidence", grid, subtitle=subtitle)
