import json

import pytest
from rich.console import Console
from routelings.cli.dispatch import dispatch_command
from routelings.core.errors import SetupError
from routelings.datasets.cases import read_cases
from routelings.views.labeling import SHORTCUT_KEYS, render_route_choices

from benchmarks.timing import ROUTELINGS_COMMAND
from tests.support.terminal import BACKSPACE, ENTER, WORKER_TIMEOUT_SECONDS, EmulatedTerminal

TEXTS = [
    *(f"Please refund the {item} that I was charged for" for item in ("lamp", "desk", "chair", "rug", "[red]vase")),
    *(f"I forgot my password for the {item}" for item in ("app", "website", "portal")),
]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "tickets.csv"
    path.write_text("id;text\n" + "".join(f"{index};{text}\n" for index, text in enumerate(TEXTS)))
    return path


@pytest.mark.slow
def test_a_user_names_clusters_and_labels_rows_in_a_terminal(path):
    with EmulatedTerminal([*ROUTELINGS_COMMAND, "label", path.name], path.parent, 80, 24) as terminal:
        terminal.wait_for_text("Cluster 1 of 2", "refund", "Route:", timeout=WORKER_TIMEOUT_SECONDS)
        terminal.send_keys(f"billingg{BACKSPACE}{ENTER}account{ENTER}")
        terminal.wait_for_text("2 of 8 labelled", "1 billing", "2 account", "q quit")
        terminal.send_keys("v")
        terminal.wait_until(lambda: max(map(terminal.get_text().count, TEXTS)) == 2, "the row to be printed again")
        terminal.send_keys("1")
        terminal.wait_for_text("3 of 8 labelled", "Saved as billing")
        assert len(read_cases(path).cases) == 3
        terminal.send_keys(f"us/acc{ENTER}nother{ENTER}q")
        terminal.wait_for_text("Saved 4 labels", "routelings new desk --from tickets.csv")
    dataset = read_cases(path)
    assert dataset.label_counts == {"billing": 1, "account": 2, "other": 1}
    assert ["refund" in case.text for case in dataset.cases if case.labels == ("billing",)] == [True]
    assert [row.cells[:2] for row in dataset.rows] == [[str(index), text] for index, text in enumerate(TEXTS)]


def test_next_prints_a_row_of_each_topic_and_writes_nothing(path, run_cli):
    content = path.read_bytes()
    result = run_cli("label", path, "--next", 2, "--json")
    assert sorted(TEXTS[index].split()[1] for index in json.loads(result.stdout)["rows"]) == ["forgot", "refund"]
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "--json needs --next"), (["--next", "0"], "--next is 0"), (["--next", "1", "--text", "x"], "no column")],
)
@pytest.mark.slow
def test_invalid_arguments_are_named(path, capsys, arguments, message):
    assert dispatch_command(["label", str(path), "--json", *arguments], {"label": ""}, None) == 2
    assert message in json.loads(capsys.readouterr().out)["error"]


@pytest.mark.parametrize("content", ["text\nhello\n", "id,text\n1,hello\n", "text,label\nhello,\n"])
def test_reading_an_unlabelled_file_points_to_the_command(path, content):
    path.write_text(content)
    with pytest.raises(SetupError, match="`routelings label`"):
        read_cases(path)


def test_long_routes_with_a_common_prefix_stay_distinguishable():
    routes = [f"Customer service > Billing and payments > Refunds > reason {index}" for index in range(10)]
    console = Console(width=80)
    with console.capture() as capture:
        console.print(render_route_choices(routes, SHORTCUT_KEYS, console.width))
    assert all(f"reason {index}" in capture.get() for index in range(10))
