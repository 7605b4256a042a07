import asyncio
import csv
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_ai import ModelResponse, ToolCallPart
from pydantic_ai.exceptions import ModelHTTPError, ModelRequestTimeout
from pydantic_ai.models.function import FunctionModel
from routelings.core.errors import SetupError
from routelings.datasets.cases import Case, read_cases
from routelings.datasets.errors import LabelCountError
from routelings.datasets.masking import fingerprint, mask_personal_data
from routelings.datasets.splits import split_cases
from routelings.lab.scaffold import layout
from routelings.lab.scaffold.create import ScaffoldOptions, create_router
from routelings.lab.scaffold.example_selection import select_representatives
from routelings.lab.scaffold.examples import exclude_router_examples, format_example
from routelings.lab.scaffold.layout import get_cases_path, resolve_new_router_path
from routelings.lab.scaffold.source import generate_router_source, select_default_route
from routelings.models.settings import Settings
from routelings.runner.route_line import parse_route
from routelings.runner.router import load_router

from tests.support.fake_secrets import FAKE_SECRETS
from tests.support.routers import run_router
from tests.support.workbooks import write_workbook

BILLING_LABEL = 'Billing, "refunds"'
TEMPLATES = ("{}", "Hello, {}", "{} again", "Please help: {}", "Since Monday {}")
TOPICS = {
    BILLING_LABEL: ("I was charged twice", "I want my money back", "my invoice is wrong", "the payment failed"),
    "tech support": ("the app crashes", "I get an error page", "the API times out", "the screen freezes"),
}
ROWS = [(template.format(text), label) for label, texts in TOPICS.items() for text in texts for template in TEMPLATES]


def write_rows(path, rows=ROWS):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("Ticket", "Category"), *rows])
    return path


@pytest.fixture
def generate_router(tmp_path, worker):
    def generate_router(rows=ROWS, name="desk", examples=5, **options):
        data = read_cases(write_rows(tmp_path / "rows.csv", rows))
        scaffold_options = ScaffoldOptions(
            router=tmp_path / f"{name}.py",
            dataset=data,
            root=tmp_path,
            settings=Settings(),
            examples=examples,
            **options,
        )
        return create_router(scaffold_options, worker.run_job)

    return generate_router


def read_texts(router, final=False):
    return [case.text for case in read_cases(get_cases_path(router, final=final)).cases]


def load_generated_source(tmp_path, examples):
    (tmp_path / "made.py").write_text(generate_router_source("made", examples), encoding="utf-8")
    return runpy.run_path(str(tmp_path / "made.py"))


def create_fixed_model(route):
    def build_reply(messages, info):
        return ModelResponse([ToolCallPart(info.output_tools[0].name, {"route": route, "reasoning": "two\nlines"})])

    return FunctionModel(build_reply)


def test_examples_tuning_set_and_final_set_partition_the_rows(generate_router):
    created = generate_router()
    examples = [text for texts in created.examples.values() for text in texts]
    assert (len(examples), created.tuning_count, created.final_count) == (10, 22, 8)
    unused = read_texts(created.router) + read_texts(created.router, final=True)
    assert sorted(examples + unused) == sorted(text for text, _ in ROWS)


def test_the_examples_span_a_routes_topics(generate_router):
    for label, examples in generate_router(examples=4).examples.items():
        assert all(any(topic in example for example in examples) for topic in TOPICS[label])


def test_single_example_is_the_most_central_request():
    angles = np.array([3.0, -0.2, 0.0, 0.2, -3.0])
    vectors = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    assert select_representatives(vectors, vectors, 1) == [2]


def test_no_duplicate_of_an_example_or_of_a_tuning_row_is_scored_later(generate_router):
    created = generate_router(ROWS + [(f" {text.upper()}!", label) for text, label in ROWS])
    examples = {fingerprint(text) for texts in created.examples.values() for text in texts}
    tuning, final = ({*map(fingerprint, read_texts(created.router, final))} for final in (False, True))
    assert len(examples | tuning | final) == len(examples) + len(tuning) + len(final) == len(ROWS)
    assert "Excluded from scoring: 10 duplicates of the examples." in created.notes


def test_examples_are_recognized_in_the_source_file(generate_router, tmp_path):
    rows = [(f"{text} for a@b.org, order 1234567 {'and so on ' * 200}", label) for text, label in ROWS]
    created = generate_router(rows)
    assert "a@b.org" not in created.router.read_text(encoding="utf-8")
    assert created.notes[0].startswith("40 texts longer than 256 tokens")
    scored_cases = exclude_router_examples(read_cases(tmp_path / "rows.csv").cases, load_router(created.router).module)
    assert sorted(case.text for case in scored_cases) == sorted(
        read_texts(created.router) + read_texts(created.router, True)
    )


def test_a_seed_changes_the_examples_but_not_the_final_rows(generate_router):
    first = generate_router(name="a")
    reordered = generate_router(ROWS[::-1], name="b")
    reseeded = generate_router(name="c", seed=1)
    assert first.examples == reordered.examples != reseeded.examples
    assert read_texts(first.router, final=True) == read_texts(reseeded.router, final=True)


def test_rare_labels_get_all_available_examples_and_a_note(generate_router):
    created = generate_router([*ROWS, ("delete my data", "legal"), ("sue you for the crash", "tech support|courts")])
    assert (created.examples["legal"], created.examples["courts"]) == (["delete my data"], [])
    assert 'Too few rows for 5 examples: "legal", "courts".' in created.notes
    assert any(note.startswith('No row is left to score for "legal"') for note in created.notes)


def test_conflicting_rows_and_secrets_are_never_examples():
    rows = [("fine", "a"), ("both", "a"), ("Both", "b"), ("mine is sk-" + "x" * 30, "a"), ("good", "b")]
    split = split_cases([Case(text=text, labels=(label,)) for text, label in rows], example_count=5, seed=0)
    assert [[group[0].text for group in split.candidates[label]] for label in "ab"] == [["fine"], ["good"]]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to jo.o'hara+x@mail.example.org.", "Write to [email]."),
        ("Card 4111 1111 1111 1111, or 4111-1111-1111-1111", "Card [number], or [number]"),
        ("Call +1 (555) 010-9999 about #20481234", "Call [number] about #[number]"),
        ("A 403 on v2.1.3\nsince 2024, $49.99 @home", "A 403 on v2.1.3 since 2024, $49.99 @home"),
    ],
)
def test_personal_data_is_masked(text, masked):
    assert mask_personal_data(text) == masked


def test_nothing_is_overwritten(generate_router, tmp_path):
    (tmp_path / "desk.py").write_text("mine")
    with pytest.raises(SetupError, match="nothing was overwritten"):
        resolve_new_router_path(str(tmp_path / "desk"))
    with pytest.raises(SetupError, match="nothing was overwritten"):
        generate_router()  # as if the file had appeared while the examples were chosen
    assert (tmp_path / "desk.py").read_text() == "mine"
    assert not (tmp_path / "desk.data").exists()


def test_full_disk_leaves_no_partial_output(generate_router, tmp_path, monkeypatch):
    def raise_disk_full(path, content):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(layout, "write_atomically", raise_disk_full)
    with pytest.raises(SetupError, match="No space left"):
        generate_router()
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


@pytest.mark.parametrize("name", ["email", "json.py", "pydantic", "two words", "", 'a"""b'])
def test_invalid_router_name_is_rejected(name):
    with pytest.raises(SetupError):
        resolve_new_router_path(name)


@pytest.mark.parametrize("rows", [ROWS[:3], [(f"text {n}", f"T{n}") for n in range(300)]])
def test_non_categorical_label_column_is_rejected(generate_router, rows):
    with pytest.raises(LabelCountError, match="--label"):
        generate_router(rows)


def test_the_default_is_the_datas_catch_all_if_there_is_one():
    assert [select_default_route(["a", "Out of scope"]), select_default_route(["a", "b"])] == [
        "Out of scope",
        "general",
    ]


edge_case_texts = st.text(st.sampled_from("ab \"'\\{}$#,?\n\u202e中") | st.characters(codec="utf-8"), max_size=150)


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(
    st.dictionaries(
        edge_case_texts.map(mask_personal_data).filter(bool),
        st.lists(edge_case_texts, max_size=3),
        min_size=2,
        max_size=3,
    )
)
@pytest.mark.slow
def test_labels_and_examples_round_trip_through_source_code(tmp_path_factory, examples):
    router = load_generated_source(tmp_path_factory.mktemp("made"), examples)
    assert {label: route.examples for label, route in router["ROUTES"].items()} == examples


@pytest.mark.parametrize("label", [BILLING_LABEL, "?", "3", "a,b", "C:\\new {x}", "支払い"])
async def test_any_label_round_trips_through_the_route_line(tmp_path, capsys, label):
    router = load_generated_source(tmp_path, {label: ["one"], "b": ["two"]})
    with router["triage"].override(model=create_fixed_model(label)):
        router["announce"](await router["classify"]("text"))
    route = parse_route(capsys.readouterr().out.removesuffix("\n"))
    assert (route.labels, route.reasoning, route.fallback) == ((label,), "two lines", False)


async def test_invalid_output_gives_the_default_route_but_a_timeout_or_an_outage_raises(tmp_path):
    async def wait_forever(messages, info):
        await asyncio.Event().wait()

    def raise_unauthorized(messages, info):
        raise ModelHTTPError(401, "model")

    router = load_generated_source(tmp_path, {"a": ["one"], "b": ["two"]})
    classify = router["classify"]
    with router["triage"].override(model=create_fixed_model("no such route")):
        decision = await classify("text")
    assert (decision.route, decision.fallback) == ("general", True)
    with router["triage"].override(model=FunctionModel(raise_unauthorized)), pytest.raises(ModelHTTPError):
        await classify("text")
    classify.__globals__["TIMEOUT"] = 0.01
    with router["triage"].override(model=FunctionModel(wait_forever)), pytest.raises(ModelRequestTimeout):
        await classify("text")


@pytest.mark.parametrize("model", [None, "openai:gpt-6-luna"])
@pytest.mark.parametrize("command", [["check"], ["format", "--diff"]])
@pytest.mark.slow
def test_generated_source_passes_ruff(tmp_path, model, command):
    long_example = format_example('a long "ticket" isn\'t rare. ' * 40)
    source = generate_router_source(
        "made", {BILLING_LABEL: [long_example, "長い文章です" * 30], "b": []}, standalone_model=model
    )
    (tmp_path / "made.py").write_text(source, encoding="utf-8")
    ruff = [sys.executable, "-m", "ruff", *command, "--config", Path(__file__).parents[3] / "pyproject.toml"]
    result = subprocess.run([*ruff, "--no-cache", tmp_path / "made.py"], capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout


def test_a_standalone_file_runs_where_routelings_cannot_be_imported(generate_router, monkeypatch):
    router = generate_router(standalone=True).router
    monkeypatch.setenv("ROUTER_MODEL", "test")  # pydantic-ai's stub model, which selects the first option
    script = (
        "import runpy, sys; sys.modules['routelings'] = None; sys.argv = sys.argv[1:];"
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    result = subprocess.run([sys.executable, "-c", script, router, "hello"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    [route] = filter(None, map(parse_route, result.stdout.splitlines()))
    assert (route.labels, route.fallback) == ((BILLING_LABEL,), False)


@pytest.mark.parametrize("standalone", [False, True])
def test_the_router_routes_new_requests_on_the_matcher(generate_router, worker, workspace, standalone):
    router = generate_router(standalone=standalone).router
    records = run_router(worker, workspace, router, "You billed me too much", "It shows a blank window", preview=True)
    assert [record.labels for record in records] == [(BILLING_LABEL,), ("tech support",)]


def test_the_command_works_outside_a_workspace(run_cli, tmp_path):
    directory = tmp_path / "project"
    directory.mkdir()
    write_rows(directory / "rows.csv", [*ROWS, ("[/bold] no label", "")])
    result = run_cli("new", "desk", "--from", "rows.csv", "--examples", 3, "--json", cwd=directory)
    document = json.loads(result.stdout)
    assert (document["routes"], document["cases"], document["final"]) == (list(TOPICS), 26, 8)
    assert "1 row with no label (line 42)." in result.stderr
    assert run_cli("new", "desk", "--from", "rows.csv", cwd=directory).returncode == 2
    if shutil.which("git"):
        subprocess.run(["git", "init", "-q"], cwd=directory, check=True)
        status = subprocess.run(["git", "status", "-s"], cwd=directory, capture_output=True, text=True)
        assert status.stdout.split() == ["??", "desk.py", "??", "rows.csv"]


def test_no_generated_file_contains_a_secret(generate_router, tmp_path):
    secrets = [*FAKE_SECRETS.values(), "hunter2"]
    rows = [(f"Login {index} fails, my password is {secret}", "login") for index, secret in enumerate(secrets)]
    created = generate_router(ROWS + rows + [(f"It rejects {secret}", "keys") for secret in FAKE_SECRETS.values()])
    paths = (created.router, get_cases_path(created.router), get_cases_path(created.router, final=True))
    output = "".join(path.read_text(encoding="utf-8") for path in paths)
    assert [secret for secret in secrets if secret in output] == []
    assert "Redacted keys or passwords in 25 rows. Such rows are never examples." in created.notes


KILL_SCRIPT = """
import os, sys
from pathlib import Path
from routelings.datasets.cases import Case
from routelings.lab.scaffold.layout import write_router
renames = []
def exit_before_rename(event, arguments):
    if event == "os.rename":
        renames.append(arguments)
        if len(renames) == int(sys.argv[1]):
            os._exit(9)
sys.addaudithook(exit_before_rename)
write_router(Path("desk.py"), "old", [], [Case(text="old", labels=("a",))])
"""


@pytest.mark.parametrize("rename_number", [1, 3, 4, 5])
@pytest.mark.slow
def test_retry_succeeds_after_the_process_is_killed(tmp_path, rename_number):
    assert subprocess.run([sys.executable, "-c", KILL_SCRIPT, str(rename_number)], cwd=tmp_path).returncode == 9
    router = resolve_new_router_path(str(tmp_path / "desk"))
    layout.write_router(router, "new", [Case(text="new", labels=("a",))], [])
    assert (router.read_text(), read_texts(router)) == ("new", ["new"])
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".gitignore", "cases.csv", "desk.data", "desk.py"]


def test_complete_data_directory_is_never_replaced(tmp_path):
    router = tmp_path / "desk.py"
    layout.write_router(router, "old", [Case(text="old", labels=("a",))], [])
    router.unlink()
    with pytest.raises(SetupError, match="nothing was overwritten"):
        layout.write_router(router, "new", [], [])
    assert read_texts(router) == ["old"]


def test_numeric_labels_from_a_named_sheet_are_routed_and_scored(run_cli, tmp_path):
    rows = [(text, "1" if label == BILLING_LABEL else "01") for text, label in ROWS]
    rows += [
        (template.format(text), "1.0")
        for text in ("my parcel is late", "where is my delivery")
        for template in TEMPLATES
    ]
    sheets = {"Summary": [("Category", "Description"), ("1", "Billing")], "Tickets": [("text", "label"), *rows]}
    write_workbook(tmp_path / "rows.xlsx", sheets)
    result = run_cli("new", "desk", "--from", "rows.xlsx", "--sheet", "Tickets", "--json", cwd=tmp_path)
    assert sorted(json.loads(result.stdout)["routes"]) == ["01", "1", "1.0"]
    result = run_cli("eval", "desk.py", "rows.xlsx", "--sheet", "Tickets", "--export", "results.json", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert {(*row["label"], *row["routed"]) for row in results} == {("1", "1"), ("01", "01"), ("1.0", "1.0")}
