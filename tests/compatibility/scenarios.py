"""Command sequences that yield every `--json` document and every file that the commands store."""

from tests.compatibility.driver import JUDGE

EVAL = ("eval", "helpdesk.py", "sample.csv", "--yes", "--concurrency", "1")
BENCH = ("bench", "helpdesk.py", "sample.csv", "--yes", "--concurrency", "1")
SOLUTION = "# My attempt at p2, café included.\n"

# Each pattern matches files that `write_stored_files` leaves.
STORED_FILE_PATTERNS = (
    ".routelings/progress.json",
    ".routelings/decisions.jsonl",
    ".routelings/evals/*.json",
    ".routelings/benches/*.json",
    ".routelings/unfinished/*.jsonl",
    ".routelings/replaced/log-*.csv",
    "desk.data/cases.csv",
    "desk.data/final.csv",
    "eval.csv",
    "bench.csv",
    "log.csv",
    "predictions.csv",
)


def write_stored_files(driver):
    """Return the name of the saved bench that is completely judged."""
    (driver.root / "start/agent.py").write_text(SOLUTION, encoding="utf-8")
    driver.run_json_command("reset", "p2")
    solve_first_challenge(driver)
    driver.run_json_command("check", "p1")
    driver.run_json_command("hint", "p2", "--todo", "3")
    driver.run_json_command("hint", "p2", "--todo", "3")
    driver.run_json_command("run", "helpdesk.py", "-q", "The refund of €5 is late", "-q", "???")
    driver.run_json_command("run", "helpdesk.py", "-q", "My parcel is lost", "--model", "builtin")
    driver.run_json_command("log", "--export", "log.csv")
    driver.run_json_command("log", "--export", "log.csv")
    driver.run_json_command("new", "desk", "--from", "tickets.csv", "--examples", "2")
    driver.run_json_command("eval", "helpdesk.py", "unlabelled.csv", "--predict", "predictions.csv", "--yes", status=1)
    driver.run_json_command(*EVAL, "--export", "eval.csv")
    bench = driver.run_json_command(*BENCH, "--judge", JUDGE, "--export", "bench.csv", status=1)
    driver.run_json_command("bench", "--saved", "--judge", f"{JUDGE}-mini", "--yes", status=2, request_limit=8)
    driver.run_json_command(*EVAL, status=2, request_limit=2)
    driver.run_json_command(*BENCH, status=2, request_limit=2)
    return bench["saved_as"]


def solve_first_challenge(driver):
    file_name = driver.run_json_command("list")["challenges"][0]["file"].removeprefix("start/")
    (driver.root / "start" / file_name).write_bytes((driver.root / "finish" / file_name).read_bytes())


def list_after_a_check(driver):
    solve_first_challenge(driver)
    driver.run_json_command("check", "p1")
    return driver.run_json_command("list")


def check_all_challenges(driver):
    for path in (driver.root / "start").glob("*.py"):
        path.unlink()  # a missing file is reported without being run
    solve_first_challenge(driver)
    return driver.run_json_command("check", status=1)


def check_a_syntax_error(driver):
    (driver.root / "start/agent.py").write_text("def (")
    return driver.run_json_command("check", "p2", status=1)


def run_a_syntax_error(driver):
    (driver.root / "broken.py").write_text("def (")
    return driver.run_json_command("run", "broken.py", status=1)


def eval_a_syntax_error(driver):
    (driver.root / "broken.py").write_text("def (")
    return driver.run_json_command("eval", "broken.py", "sample.csv", status=1)


def reset_an_edited_file(driver):
    (driver.root / "start/agent.py").write_text(SOLUTION, encoding="utf-8")
    return driver.run_json_command("reset", "p2")


def undo_a_reset(driver):
    reset_an_edited_file(driver)
    return driver.run_json_command("reset", "p2", "--undo")


def eval_twice(driver):
    driver.run_json_command(*EVAL)
    del driver.routes_by_keyword["courier"]  # corrects one case
    del driver.routes_by_keyword["crash"]  # misroutes another
    return driver.run_json_command(*EVAL)


def eval_the_final_rows(driver):
    driver.run_json_command("new", "desk", "--from", "tickets.csv", "--examples", "2")
    driver.routes_by_keyword.clear()
    return driver.run_json_command("eval", "desk.py", "--final", "--yes")


def reopen_a_bench(driver):
    driver.run_json_command(*BENCH, status=1)
    return driver.run_json_command("bench", "--saved", status=1)


def list_benches(driver):
    driver.run_json_command(*BENCH, status=1)
    return driver.run_json_command("bench", "--list")


def read_the_log(driver):
    driver.run_json_command("run", "helpdesk.py")
    driver.run_json_command("run", "helpdesk.py", "--model", "builtin")
    return driver.run_json_command("log")


def build_scenario(*arguments, **options):
    return lambda driver: driver.run_json_command(*arguments, **options)


DOCUMENT_SCENARIOS = {
    "init": build_scenario("init", "another"),
    "list": list_after_a_check,
    "hint": build_scenario("hint", "p2"),
    "diff": build_scenario("diff", "p2"),
    "doctor": build_scenario("doctor", "--model", "builtin"),
    "doctor-invalid-settings": build_scenario("doctor", "--model", "no-such-model", status=2),
    "reset-untouched": build_scenario("reset", "p2"),
    "reset-edited": reset_an_edited_file,
    "reset-undo": undo_a_reset,
    "check": build_scenario("check", "p1", status=1),
    "check-all": check_all_challenges,
    "check-syntax-error": check_a_syntax_error,
    "watch": lambda driver: driver.read_first_document("watch", "p1"),
    "run-challenge": build_scenario("run", "p2", "-q", "Book a room"),
    "run-provider": build_scenario("run", "helpdesk.py"),
    "run-matcher": build_scenario("run", "helpdesk.py", "--model", "builtin"),
    "run-router-error": build_scenario("run", "helpdesk.py", "-q", "See the attachment", status=1),
    "run-provider-error": build_scenario("run", "helpdesk.py", status=2, request_limit=0),
    "run-syntax-error": run_a_syntax_error,
    "eval-matcher": build_scenario(*EVAL, "--model", "builtin", "--min-accuracy", "0.99", status=1),
    "eval-provider-twice": eval_twice,
    "eval-final": eval_the_final_rows,
    "eval-last-case-unanswered": build_scenario(
        "eval", "helpdesk.py", "tickets.csv", *EVAL[3:], status=2, request_limit=29
    ),
    "eval-predict": build_scenario("eval", "helpdesk.py", "unlabelled.csv", "--predict", "out.csv", "--yes", status=1),
    "bench": build_scenario(*BENCH, status=1),
    "bench-judged": build_scenario(*BENCH, "--judge", JUDGE, status=1),
    "bench-judge-error": build_scenario(*BENCH, "--judge", JUDGE, status=2, request_limit=12),
    "bench-saved": reopen_a_bench,
    "bench-list": list_benches,
    "new": build_scenario("new", "desk", "--from", "tickets.csv", "--examples", "2"),
    "new-standalone": build_scenario("new", "desk", "--from", "tickets.csv", "--examples", "2", "--standalone"),
    "log": read_the_log,
    "error-usage": build_scenario("list", "--no-such-option", status=2),
    "error-unknown-command": build_scenario("no-such-command", status=2),
    "error-missing-file": build_scenario("eval", "helpdesk.py", "missing.csv", status=2),
    "error-router-syntax": eval_a_syntax_error,
    "error-no-consent": build_scenario("eval", "helpdesk.py", "sample.csv", status=2),
    "error-provider": build_scenario(*EVAL, status=2, request_limit=0),
}
