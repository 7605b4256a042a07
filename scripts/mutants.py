"""Mutation-test the challenges' checks: `python -m scripts.mutants [CHALLENGE...]`.

Exits with 1 if a mutant goes undetected and is not in accepted_mutants.toml, or if that file has a stale entry.
"""

import sys
import tempfile
import tomllib
from pathlib import Path

from routelings.course.catalog import Challenge, find_challenge, load_challenges
from routelings.course.check_report import CheckReport, RunChecksJob
from routelings.course.installer import install_course
from routelings.course.workspace import Workspace
from routelings.models.settings import Settings
from routelings.runner.jobs import JobFailedError
from routelings.runner.worker import WorkerClient

from scripts.mutation_operators import Mutant, generate_mutants

ACCEPTED_MUTANTS_PATH = Path(__file__).with_name("accepted_mutants.toml")


def check_source(worker: WorkerClient, workspace: Workspace, challenge: Challenge, source: str) -> CheckReport:
    path = workspace.get_start_path(challenge)
    path.write_text(source, encoding="utf-8")
    try:
        return worker.run_job(RunChecksJob(root=workspace.root, settings=Settings(), challenge=challenge, path=path))
    except JobFailedError as failure:
        if failure.problem.kind == "setup":
            raise
        return CheckReport(challenge=challenge.id, problem=failure.problem)


def describe_miss(mutant: Mutant, report: CheckReport) -> str | None:
    """Return None if `report` locates `mutant`, by a failed check of its TODO or by an error's line number."""
    if report.passed:
        return "survived"
    failed_todos = sorted({check.todo for check in report.checks if not check.passed})
    if mutant.todo in failed_todos or (report.problem and report.problem.line):
        return None
    return f"reported under TODO {failed_todos}" if failed_todos else "reported without a line number"


def count_findings(worker: WorkerClient, workspace: Workspace, challenge: Challenge, accepted: set[str]) -> int:
    """Check every mutant of `challenge`, print the findings and return their count."""
    if not check_source(worker, workspace, challenge, challenge.reference).passed:
        print(f"{challenge.id}: the reference fails its checks")
        return 1
    mutants = list(generate_mutants(challenge))
    misses = {
        mutant: miss
        for mutant in mutants
        if (miss := describe_miss(mutant, check_source(worker, workspace, challenge, mutant.source)))
    }
    findings = [
        f"finish/{challenge.file}:{mutant.line_number} (TODO {mutant.todo}) {miss}: {mutant.description}"
        for mutant, miss in misses.items()
        if mutant.description not in accepted
    ]
    stale_entries = accepted - {mutant.description for mutant in misses}
    findings += [f"stale entry in {ACCEPTED_MUTANTS_PATH.name}: {entry}" for entry in sorted(stale_entries)]
    print(
        f"{challenge.id}: {len(mutants)} mutants, {len(mutants) - len(misses)} detected, "
        f"{len(accepted - stale_entries)} accepted",
        *findings,
        sep="\n  ",
        flush=True,
    )
    return len(findings)


def main(*challenge_ids: str) -> int:
    challenges = [find_challenge(challenge_id) for challenge_id in challenge_ids] or load_challenges()
    groups_by_challenge = tomllib.loads(ACCEPTED_MUTANTS_PATH.read_text(encoding="utf-8"))
    finding_count = 0
    with tempfile.TemporaryDirectory() as directory, WorkerClient() as worker:
        workspace = Workspace(Path(directory).resolve())
        install_course(workspace, print)
        for challenge in challenges:
            accepted = {mutant for group in groups_by_challenge.get(challenge.id, ()) for mutant in group["mutants"]}
            finding_count += count_findings(worker, workspace, challenge, accepted)
    return int(finding_count > 0)


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
