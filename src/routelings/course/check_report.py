"""The job that checks a challenge, and its result types."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from routelings.course.catalog import Challenge
from routelings.course.workspace import CHALLENGE_TIMEOUT_SECONDS
from routelings.runner.events import ErrorReport
from routelings.runner.jobs import NetworkAccess, PipelineJob


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    id: str
    name: str
    todo: int
    passed: bool
    actual: str = ""  # on a pass, an optional remark such as the score
    expected: str = ""
    location: str = ""

    @property
    def message(self) -> str:
        parts = (
            self.actual,
            self.expected and f"Expected: {self.expected}",
            self.location and f"Look at {self.location}.",
        )
        return " ".join(filter(None, parts))


@dataclass(frozen=True, kw_only=True)
class CheckReport:
    challenge: str
    checks: tuple[CheckResult, ...] = ()  # empty if the file failed to load
    problem: ErrorReport | None = None  # the first error in the learner's code
    live_passes: tuple[str, ...] = ()

    @property
    def loaded(self) -> bool:
        return bool(self.checks)

    @property
    def passed(self) -> bool:
        return self.loaded and all(check.passed for check in self.checks)

    @property
    def completed_todos(self) -> tuple[int, ...]:
        """The TODOs whose checks all pass."""
        failing = {check.todo for check in self.checks if not check.passed}
        return tuple(sorted({check.todo for check in self.checks} - failing))

    def to_json(self) -> dict[str, Any]:
        checks = [
            {"name": check.name, "todo": check.todo, "passed": check.passed, "message": check.message}
            for check in self.checks
        ]
        if self.problem and not self.loaded:
            checks = [{"name": "The file runs", "todo": None, "passed": False, "message": self.problem.summary}]
        return {"challenge": self.challenge, "passed": self.passed, "checks": checks}


@dataclass(frozen=True, kw_only=True)
class RunChecksJob(PipelineJob[CheckReport]):
    handler = "routelings.course.check_runner:run_checks"

    challenge: Challenge
    path: Path
    source: str | None = None
    timeout_seconds: float = CHALLENGE_TIMEOUT_SECONDS
    model_override: str | None = "routelings.course.check_runner:build_default_model"
    live: bool = False  # score prompts on the configured provider
    live_passes: tuple[str, ...] = ()

    def describe_denial(self, access: NetworkAccess) -> ErrorReport:
        if access == "model":
            fix = "Give the agent routelings' `model`, and choose providers in .env."
            return ErrorReport(message="Checks never call a provider.", fix=fix)
        action = "start a program" if access == "process" else "use the network"
        fix = "Call models through an `Agent` with routelings' `model`."
        return ErrorReport(message=f"Checks never {action}, so that a save cannot cost money.", fix=fix)
