import json
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from routelings.datasets.cases import read_cases
from routelings.lab.decision_log.decision import Decision, DecisionFilter
from routelings.lab.decision_log.store import append_decisions, export_decisions, get_log_path, log_cases, read_log
from routelings.runner.events import ClassificationDetails, Route, Span
from routelings.runner.record import CaseRecord

from tests.support.fake_secrets import FAKE_SECRETS

NOW = datetime(2026, 5, 4, 12, tzinfo=UTC)
REFUND = Decision(time=NOW, query="=Refund\u2028me", routes=("billing",), model="matcher", confidence=0.9, cost=0)
CRASH = Decision(time=NOW + timedelta(days=1), query="It\ncrashes", routes=("Tech Support", "billing"), router="a.py")
UNSURE = Decision(time=NOW + timedelta(days=2), query="Hm", routes=(), reasoning="vague", fallback=True, confidence=0.2)

WRITER_SCRIPT = """
import sys
from datetime import UTC, datetime
from pathlib import Path
from routelings.lab.decision_log.decision import Decision
from routelings.lab.decision_log.store import append_decisions
for n in range(int(sys.argv[2])):
    append_decisions(Path(sys.argv[1]), [Decision(time=datetime.now(UTC), query="x" * 10_000, routes=(str(n),))])
    print(flush=True)
"""


def start_writer(root, decision_count):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER_SCRIPT, str(root), str(decision_count)], stdout=subprocess.PIPE
    )


def build_routed_record(query="Refund me"):
    route = Route(labels=("billing",), reasoning="about money", classification=ClassificationDetails(confidence=0.8))
    chats = [
        Span(id=n, parent_id=None, kind="chat", name=name, start=0, cost=0.25) for n, name in enumerate(["a", "b"])
    ]
    return CaseRecord(query=query, routes=[route], spans={chat.id: chat for chat in chats})


def test_a_case_is_logged_with_its_classifier_and_total_cost(tmp_path):
    assert (
        log_cases(tmp_path, tmp_path / "start" / "a.py", [build_routed_record(), CaseRecord(query="no")], source="run")
        is None
    )
    [decision] = read_log(tmp_path).decisions
    assert replace(decision, time=NOW) == Decision(
        time=NOW,
        query="Refund me",
        routes=("billing",),
        reasoning="about money",
        confidence=0.8,
        model="a",
        cost=0.5,
        router="start/a.py",
        source="run",
    )
    assert json.loads(get_log_path(tmp_path).read_text())["format"] == 1
    assert (tmp_path / ".routelings" / ".gitignore").read_text().split() == ["*"]


@pytest.mark.parametrize(
    ("decision_filter", "expected"),
    [
        (DecisionFilter(), [REFUND, CRASH, UNSURE]),
        (DecisionFilter(routes=("billing",)), [REFUND, CRASH]),
        (DecisionFilter(routes=("tech_support", "?")), [CRASH, UNSURE]),
        (DecisionFilter(search="VAGUE"), [UNSURE]),
        (DecisionFilter(model="match"), [REFUND]),
        (DecisionFilter(router="a.py"), [CRASH]),
        (DecisionFilter(since=CRASH.time, routes=("billing",)), [CRASH]),
        (DecisionFilter(fallbacks_only=True), [UNSURE]),
        (DecisionFilter(confidence_below=0.5), [UNSURE]),
    ],
)
def test_filter_selects_matching_decisions(tmp_path, decision_filter, expected):
    append_decisions(tmp_path, [REFUND, CRASH, UNSURE])
    assert read_log(tmp_path, decision_filter).decisions == expected


def test_a_limit_keeps_the_newest(tmp_path):
    append_decisions(tmp_path, [REFUND, CRASH, UNSURE])
    result = read_log(tmp_path, limit=2)
    assert (result.decisions, result.has_more) == ([CRASH, UNSURE], True)
    assert not read_log(tmp_path, limit=3).has_more


def test_an_export_is_labelled_data(tmp_path):
    export_decisions(tmp_path / "log.csv", [REFUND, CRASH])
    cases = read_cases(tmp_path / "log.csv").cases
    assert [(case.text, case.labels) for case in cases] == [(REFUND.query, REFUND.routes), (CRASH.query, CRASH.routes)]


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_an_export_leaves_the_label_of_a_fallback_blank(tmp_path, suffix):
    path = tmp_path / f"log{suffix}"
    export_decisions(path, [REFUND, replace(CRASH, routes=("general",), fallback=True)])
    dataset = read_cases(path)
    assert [case.labels for case in dataset.cases] == [("billing",)]
    assert [row.text for row in dataset.unlabelled] == [CRASH.query]


def test_keys_are_not_logged(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    append_decisions(tmp_path, [replace(REFUND, query="is not-a-real-key ok?", reasoning="quotes not-a-real-key")])
    assert b"not-a-real-key" not in get_log_path(tmp_path).read_bytes()
    assert read_log(tmp_path).decisions[0].query == "is [hidden] ok?"


@pytest.mark.parametrize("damage", [b'{"format": 1, "que', b"\x00\xff\xfe", b"[1]\n", b'{"format": 1}\n'])
def test_only_the_damaged_line_is_quarantined(tmp_path, damage):
    append_decisions(tmp_path, [REFUND])
    with get_log_path(tmp_path).open("ab") as file:
        file.write(damage)
    append_decisions(tmp_path, [CRASH])
    result = read_log(tmp_path)
    assert result.decisions == [REFUND, CRASH]
    assert result.notes[0].startswith("Moved 1 damaged line")
    [quarantine_path] = get_log_path(tmp_path).parent.glob("decisions.jsonl.damaged-*")
    assert quarantine_path.read_bytes().strip() == damage.strip()
    assert read_log(tmp_path) == replace(result, notes=[])


def test_the_next_run_quarantines_a_partial_line_and_reports_it(tmp_path):
    append_decisions(tmp_path, [REFUND, CRASH])
    get_log_path(tmp_path).write_bytes(get_log_path(tmp_path).read_bytes()[:-20])
    assert log_cases(tmp_path, tmp_path / "a.py", [build_routed_record()], source="run").startswith(
        "Moved 1 damaged line"
    )
    assert [decision.query for decision in read_log(tmp_path).decisions] == [REFUND.query, "Refund me"]


def test_lines_of_a_later_format_are_kept(tmp_path):
    append_decisions(tmp_path, [REFUND])
    with get_log_path(tmp_path).open("ab") as file:
        file.write(b'{"format": 2}\nbroken\n')
    result = read_log(tmp_path)
    assert result.decisions == [REFUND]
    assert "newer routelings" in result.notes[1]
    assert b'{"format": 2}' in get_log_path(tmp_path).read_bytes()


@pytest.mark.slow
def test_concurrent_writers_lose_no_decision(tmp_path):
    for process in [start_writer(tmp_path, 40), start_writer(tmp_path, 40)]:
        process.communicate()
    result = read_log(tmp_path)
    assert (len(result.decisions), result.notes) == (80, [])


@pytest.mark.slow
def test_the_log_is_readable_after_a_writer_is_killed(tmp_path):
    with start_writer(tmp_path, 10_000) as process:
        for _ in range(5):
            process.stdout.readline()
        process.kill()
    append_decisions(tmp_path, [REFUND])
    decisions = read_log(tmp_path).decisions
    assert [decision.routes for decision in decisions[:5]] == [(str(n),) for n in range(5)]
    assert decisions[-1] == REFUND


def test_a_full_disk_returns_a_warning_and_leaves_the_log_unchanged(tmp_path):
    resource = pytest.importorskip("resource")
    append_decisions(tmp_path, [REFUND])
    before = get_log_path(tmp_path).read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 50, limits[1]))
    try:
        warning = log_cases(tmp_path, tmp_path / "a.py", [build_routed_record()], source="run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert warning.startswith("Not added to the decision log")
    assert get_log_path(tmp_path).read_bytes() == before


def test_secrets_are_redacted_when_written_and_when_an_unredacted_line_is_read(tmp_path):
    text = f"{FAKE_SECRETS['jwt']} fails, my password is hunter2"
    append_decisions(tmp_path, [replace(REFUND, query=text, reasoning=text)])
    entry = json.loads(get_log_path(tmp_path).read_bytes())
    expected = "[hidden] fails, my password is [hidden]"
    assert (entry["query"], entry["reasoning"]) == (expected, expected)
    get_log_path(tmp_path).write_text(json.dumps(entry | {"query": text, "reasoning": text}) + "\n")
    [decision] = read_log(tmp_path).decisions
    assert (decision.query, decision.reasoning) == (expected, expected)
