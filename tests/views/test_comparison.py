from rich.console import Console
from routelings.runner.events import Route
from routelings.runner.record import CaseRecord
from routelings.views.comparison import QueryComparison


def build_record(label, answer):
    routes = [Route(labels=(label,), reasoning="")]
    return CaseRecord(query="Is it cold?", routes=routes, route_line_offsets=[0], answer=answer, done=True)


def render_lines(reference_answer, width):
    records = {"yours": build_record("general", "Maybe."), "reference": build_record("weather", reference_answer)}
    lines = Console(width=width).render_lines(QueryComparison(records))
    return [" ".join("".join(segment.text for segment in line).split()) for line in lines]


def test_sides_share_their_rows_at_80_columns():
    assert render_lines("Yes.", 80)[1:5] == [
        "yours │ reference",
        "[route] general │ [route] weather",
        "≠ The routes differ. │",
        "Maybe. │ Yes.",
    ]


def test_stacked_sides_are_separated_by_a_blank_line():
    expected_lines = ["yours", "[route] general", "Maybe.", "", "reference", "[route] weather", "Yes."]
    assert render_lines("Yes.", 79)[1:] == [*expected_lines, "≠ The routes differ."]


def test_identical_answer_is_printed_once():
    assert "Maybe. │ the same answer" in render_lines("Maybe.", 80)
