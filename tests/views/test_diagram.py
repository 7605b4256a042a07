from rich.console import Console
from routelings.runner.events import ClassificationDetails, Route
from routelings.views.diagram import RouteDiagram


def render_diagram_lines(width=40, **fields):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(RouteDiagram(root="triage", **fields))
    return [line.rstrip() for line in capture.get().rstrip().splitlines()]


def test_selected_routes_are_distinguishable_without_colour():
    selected_routes = [
        Route(
            labels=("b", "d"),
            classification=ClassificationDetails(probabilities={"a": 0, "b": 0.5, "c": 0.001, "d": 0.499}),
        )
    ]
    assert render_diagram_lines(31, labels=("a", "b", "c", "d"), selected_routes=selected_routes) == [
        "triage ━━┱── a  ··········   0%",
        "         ┣━▶ b  ━━━━━·····  50%",
        "         ┠── c  ··········   0%",
        "         ┗━▶ d  ━━━━━·····  50%",
    ]


def test_truncated_diagram_lists_the_selected_and_most_probable_routes():
    labels = tuple(f"r{number}" for number in range(150))
    classification = ClassificationDetails(probabilities=dict.fromkeys(labels, 0.0) | {"r70": 0.6, "r140": 0.3})
    lines = render_diagram_lines(
        labels=labels,
        selected_routes=[Route(labels=("r99",), fallback=True, classification=classification)],
        max_rows=4,
        width=50,
    )
    assert [line[9:].split("  ")[0] for line in lines] == ["┯━▶ r99 (fallback)", "├── r70", "├── r140", "╰── 147 more"]


def test_label_is_escaped_and_truncated():
    label = "[/bold]\x1b[2J" + "長" * 200
    lines = render_diagram_lines(labels=(label, "b"), selected_routes=[Route(labels=(label,))])
    assert len(lines) == 2 and "[/bold]␛[2J" in lines[0]
