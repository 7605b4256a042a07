"""The judge's rubrics, results and worker jobs."""

from dataclasses import dataclass
from typing import Any, Self

from routelings.lab.experiments.jobs import BatchJob, RequestEstimate
from routelings.lab.experiments.task import BatchTask
from routelings.runner.jobs import Job

RUBRICS = {
    "helpful": "The output deals with every part of the request in the input, and says what happens next.",
    "sound": "The output is coherent, does not contradict the input, and claims nothing that looks made up.",
    "tone": "The output is polite, clear and no longer than it needs to be.",
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Judgement:
    score: float | None = None  # from 0 to 1; None if the judgement failed
    passed: bool = False
    reason: str = ""
    error: str = ""

    def to_json(self) -> dict[str, Any]:
        return {"score": self.score, "passed": self.passed, "reason": self.reason, "error": self.error}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(score=data["score"], passed=data["passed"], reason=data["reason"], error=data["error"])


@dataclass(frozen=True, kw_only=True, slots=True)
class JudgeTask(BatchTask):
    answer: str
    rubric: str


@dataclass(frozen=True, kw_only=True)
class EstimateJudgeJob(Job[RequestEstimate]):
    handler = "routelings.lab.experiments.bench.judge_handlers:estimate_judge_request"

    spec: str


@dataclass(frozen=True, kw_only=True)
class JudgeAnswersJob(BatchJob):
    handler = "routelings.lab.experiments.bench.judge_handlers:judge_answers"

    spec: str
