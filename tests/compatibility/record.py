"""Record fixtures/0.1.0/ by running that release: `python -m tests.compatibility.record CHECKOUT_OF_4e1cd4c`.

Record only to add a scenario. A failing compatibility test is a bug in the current code, not in a fixture.
"""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from tests.compatibility.driver import FIXTURES, RELEASED, CommandDriver
from tests.compatibility.scenarios import DOCUMENT_SCENARIOS, STORED_FILE_PATTERNS, write_stored_files
from tests.compatibility.structure import get_structure
from tests.support.provider_mock import ProviderMock

WORKSPACE_PATTERNS = (".routelings/**/*", "*.data/*", "my-cases/*", "desk*.py", "start/agent.py", "Makefile")


@contextmanager
def open_driver(environment):
    with tempfile.TemporaryDirectory() as directory, ProviderMock() as provider:
        root = Path(directory).resolve() / "workspace"  # a router's error message names its parent directory
        root.mkdir()

        def run_command(arguments):
            command = [sys.executable, "-P", "-m", "routelings", *arguments]
            result = subprocess.run(command, cwd=root, env=environment, input="", capture_output=True, text=True)
            return result.returncode, result.stdout

        run_command(["init", "."])
        yield CommandDriver(root, provider, run_command, environment)


def save_files(source, patterns, destination):
    shutil.rmtree(destination, ignore_errors=True)
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        if path.is_file() and path.suffix != ".lock":
            parts = [f"dot-{part[1:]}" if part.startswith(".") else part for part in path.relative_to(source).parts]
            target = destination.joinpath(*parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)


def record_stored_files(environment):
    with open_driver(environment) as driver:
        write_stored_files(driver)
        driver.run_json_command("new", "desk_standalone", "--from", "tickets.csv", "--examples", "2", "--standalone")
        journals = driver.root / ".routelings/unfinished"
        for command, name in driver.compute_journal_names().items():
            (journals / f"{name}.jsonl").rename(journals / f"{command}.jsonl")

        cache = driver.root / "cache"
        environment = environment | {"ROUTELINGS_CACHE_DIR": str(cache)}
        script = FIXTURES / "write_without_a_command.py"
        subprocess.run([sys.executable, "-P", script], cwd=driver.root, env=environment, check=True)
        for model in user_cache_path("routelings", appauthor=False).glob("models/*"):
            (cache / "models" / model.name).symlink_to(model)
        command = [sys.executable, "-P", "-m", "routelings", "run", "greeter.py", "--model", "builtin:small"]
        subprocess.run(command, cwd=driver.root, env=environment, check=True)

        save_files(driver.root, WORKSPACE_PATTERNS + STORED_FILE_PATTERNS, RELEASED / "workspace")
        save_files(cache, ("answers/*", "models/example--*/*"), RELEASED / "cache")


def record_live_pass(environment):
    """Pass p2 with `--live`, using a prompt that fails on the matcher."""
    with open_driver(environment) as driver:
        reference = (driver.root / "finish/agent.py").read_text(encoding="utf-8")
        pattern = r'(name="triage",.*?instructions=).*?,\n\)\n'
        solution = re.sub(pattern, r'\1"Use your judgement.",\n)\n', reference, count=1, flags=re.DOTALL)
        (driver.root / "start/agent.py").write_text(solution, encoding="utf-8")
        with (Path(sys.argv[1]) / "challenges/p02-routing/cases.csv").open(encoding="utf-8", newline="") as file:
            labels = {row["text"]: row["label"] for row in csv.DictReader(file)}
        driver.provider.responder = lambda request: {
            "category": labels[request.body["messages"][-1]["content"]],
            "reasoning": "By label.",
        }
        driver.run_json_command("check", "p2", status=1)
        driver.run_json_command("check", "p2", "--live")
        save_files(driver.root, ("start/agent.py", ".routelings/progress.json"), RELEASED / "live-pass")


def record_documents(environment):
    (RELEASED / "documents").mkdir(exist_ok=True)
    for name, run_scenario in DOCUMENT_SCENARIOS.items():
        path = RELEASED / "documents" / f"{name}.json"
        if not path.exists():
            with open_driver(environment) as driver:
                path.write_text(json.dumps(get_structure(run_scenario(driver)), indent=1) + "\n")


if __name__ == "__main__":
    released_environment = os.environ | {"PYTHONPATH": str(Path(sys.argv[1]).resolve() / "src")}
    if not (RELEASED / "workspace").exists():
        record_stored_files(released_environment)
    if not (RELEASED / "live-pass").exists():
        record_live_pass(released_environment)
    record_documents(released_environment)
