"""The current commands open the files that 0.1.0 stored."""

import json
import subprocess
import sys

import pytest
from routelings.models.local import checksum
from routelings.models.local.store import ensure_chat_model_file, get_cache_directory

from tests.compatibility.driver import JUDGE, MODEL, RELEASED, copy_fixtures
from tests.compatibility.scenarios import BENCH, EVAL, SOLUTION
from tests.compatibility.structure import find_incompatibilities, read_structure

STATE = RELEASED / "workspace" / "dot-routelings"


def find_bench_name(judge):
    paths = (STATE / "benches").glob("*.json")
    (name,) = (path.stem for path in paths if json.loads(path.read_bytes())["judge"] == judge)
    return name


def install_journal(driver, command):
    directory = driver.root / ".routelings/unfinished"
    (directory / f"{command}.jsonl").rename(directory / f"{driver.compute_journal_names()[command]}.jsonl")


def test_progress_keeps_passes_and_hints(upgraded_driver):
    challenges = upgraded_driver.run_json_command("list")["challenges"]
    assert [challenge["id"] for challenge in challenges if challenge["passed"]] == ["p1"]
    document = upgraded_driver.run_json_command("hint", "--todo", "3")
    assert document["challenge"] == "p2"
    assert [hint["stage"] for hint in document["hints"]] == ["nudge", "api", "solution"]


def test_live_pass_still_counts_without_a_request(driver):
    copy_fixtures(RELEASED / "live-pass", driver.root)
    assert driver.run_json_command("check", "p2")["passed"]
    assert driver.provider.requests == []
    (driver.root / ".routelings/progress.json").unlink()
    assert not driver.run_json_command("check", "p2", status=1)["passed"]


def test_reset_undo_restores_the_backup(upgraded_driver):
    upgraded_driver.run_json_command("reset", "p2", "--undo")
    assert (upgraded_driver.root / "start/agent.py").read_text(encoding="utf-8") == SOLUTION


def test_init_updates_an_unedited_file_and_keeps_an_edited_one(upgraded_driver):
    document = upgraded_driver.run_json_command("init", ".")
    assert "Makefile" in document["updated"]
    assert "start/agent.py" in document["kept"]
    written = json.loads((upgraded_driver.root / ".routelings/written.json").read_bytes())
    assert written["sha256"].keys() >= json.loads((STATE / "written.json").read_bytes())["sha256"].keys()


def test_log_lists_every_decision(upgraded_driver):
    refund, fallback, parcel = upgraded_driver.run_json_command("log")["decisions"]
    assert refund.pop("time")[:19] == json.loads((STATE / "decisions.jsonl").read_bytes().splitlines()[0])["time"][:19]
    expected = {
        "query": "The refund of €5 is late",
        "route": ["billing"],
        "reasoning": "By keyword.",
        "fallback": False,
        "confidence": None,
        "model": "gpt-4o-mini",
        "cost": 6e-06,
        "router": "helpdesk.py",
        "source": "run",
    }
    assert {key: refund[key] for key in expected} == expected
    assert fallback["fallback"] is True
    assert parcel["confidence"] == pytest.approx(0.9885, abs=0.01)


def test_eval_compares_with_the_previous_run(upgraded_driver):
    del upgraded_driver.routes_by_keyword["courier"]
    previous = upgraded_driver.run_json_command(*EVAL)["previous"]
    assert previous["model"] == MODEL
    assert previous["cases"] == 5
    assert previous["accuracy"] == 0.6
    assert [case["text"] for case in previous["fixed"]] == ["The courier charged me an import fee"]


def test_eval_resumes_from_the_journal(upgraded_driver):
    install_journal(upgraded_driver, "eval")
    document = upgraded_driver.run_json_command(*EVAL)
    assert document["resumed"] == 2
    assert document["right"] == 3
    assert len(upgraded_driver.provider.requests) == 2


def test_bench_resumes_from_the_journal(upgraded_driver):
    install_journal(upgraded_driver, "bench")
    document = upgraded_driver.run_json_command(*BENCH, status=1)
    assert len(document["answers"]) == 10
    assert len(upgraded_driver.provider.requests) == 2


def test_judge_resumes_from_the_journal(upgraded_driver):
    judge = f"{JUDGE}-mini"
    document = upgraded_driver.run_json_command(
        "bench", "--saved", find_bench_name(judge), "--judge", judge, "--yes", status=1
    )
    assert len(upgraded_driver.provider.requests) == 9 * 3 - 8  # answers * rubrics - journalled judgements
    assert [variant["failed_judgements"] for variant in document["variants"]] == [0, 0]


def test_saved_bench_has_its_answers_and_judgements(upgraded_driver):
    name = find_bench_name(JUDGE)
    assert name in upgraded_driver.run_json_command("bench", "--list")["saved"]
    document = upgraded_driver.run_json_command("bench", "--saved", name, status=1)
    assert document["model"] == MODEL
    assert document["judge"] == JUDGE
    direct, routed = document["variants"]
    assert direct["variant"] == "direct"
    assert routed["errors"] == 1
    assert routed["quality"] == 0.6
    assert routed["rubric_scores"] == {"helpful": 0.75, "sound": 0.75, "tone": 0.75}
    expected = {
        "text": "The invoice has our old address",
        "routed": ["billing"],
        "answer": "The billing desk has your ticket.",
        "input_tokens": 20,
        "output_tokens": 5,
        "cost": 6e-06,
        "tone_reason": "It is polite.",
        "passed": True,
    }
    assert {key: document["answers"][5][key] for key in expected} == expected


def test_eval_reads_the_cases_saved_in_the_playground(upgraded_driver):
    upgraded_driver.routes_by_keyword = {"": "shipping"}  # misroutes every case, so the document lists them all
    cases = upgraded_driver.run_json_command("eval", "helpdesk.py", "--yes")["wrong"]
    assert {case["text"]: case["label"] for case in cases} == {
        "=SUM(A1) is on my invoice": ["billing"],
        'The "Pay" button crashes, twice': ["technical"],
    }
    (case,) = upgraded_driver.run_json_command("eval", "helpdesk.py", "my-cases/p3.csv", "--yes")["wrong"]
    assert case["label"] == ["billing", "technical"]


@pytest.mark.parametrize("name", ["desk", "desk_standalone"])
def test_generated_router_is_scored_on_its_data_directory(upgraded_driver, name):
    for file_name, flags in {"cases.csv": [], "final.csv": ["--final"]}.items():
        row_count = len((upgraded_driver.root / f"{name}.data" / file_name).read_bytes().splitlines()) - 1
        document = upgraded_driver.run_json_command("eval", f"{name}.py", "--yes", *flags)
        assert document["cases"] == document["right"] == row_count


@pytest.mark.parametrize("name", ["desk", "desk_standalone"])
def test_generated_router_runs_as_a_script(upgraded_driver, monkeypatch, name):
    for variable, value in (upgraded_driver.provider.build_environment(MODEL) | {"ROUTER_MODEL": MODEL}).items():
        monkeypatch.setenv(variable, value)
    result = subprocess.run([sys.executable, f"{name}.py"], capture_output=True, encoding="utf-8", timeout=120)
    assert result.returncode == 0, result.stderr
    assert "technical" in result.stdout
    assert result.stdout.count("An answer.") == 3


def test_cached_answer_is_reused(run_cli, tmp_path):
    ensure_chat_model_file("builtin:small")
    copy_fixtures(RELEASED.parent / "inputs", tmp_path)
    copy_fixtures(RELEASED / "cache/answers", tmp_path / "cache/answers")
    (tmp_path / "cache/models").symlink_to(get_cache_directory() / "models", target_is_directory=True)
    environment = {"ROUTELINGS_CACHE_DIR": str(tmp_path / "cache")}
    result = run_cli("run", tmp_path / "greeter.py", "--model", "builtin:small", "--json", env=environment)
    (case,) = json.loads(result.stdout)["cases"]
    assert case["answer"] == "One colour is blue."
    assert [span["cached"] for span in case["spans"] if span["kind"] == "chat"] == [True]


def test_model_checksum_is_verified_and_written_with_the_released_keys(tmp_path):
    copy_fixtures(RELEASED / "cache/models/example--tiny--main", tmp_path)
    model_path = tmp_path / "tiny.gguf"
    model_path.write_bytes(b"not a model")
    assert checksum.is_intact(model_path)
    model_path.write_bytes(b"NOT A MODEL")
    assert not checksum.is_intact(model_path)
    checksum.install_with_checksum(model_path, tmp_path / "new.gguf")
    released = read_structure([tmp_path / "tiny.gguf.seal"])
    assert find_incompatibilities(released, read_structure([tmp_path / "new.gguf.seal"])) == []
