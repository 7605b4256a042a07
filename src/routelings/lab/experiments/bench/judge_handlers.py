"""Worker handlers that grade answers with an LLM judge, through pydantic-evals."""

import asyncio

from pydantic_ai.exceptions import AgentRunError
from pydantic_evals.evaluators.llm_as_a_judge import judge_input_output
from routelings.core.redaction import redact
from routelings.lab.experiments.bench.rubrics import EstimateJudgeJob, JudgeAnswersJob, Judgement, JudgeTask
from routelings.lab.experiments.concurrency import disable_retries, get_invalidating_error, schedule_tasks
from routelings.lab.experiments.jobs import RequestEstimate
from routelings.lab.experiments.prices import estimate_request
from routelings.lab.experiments.task import BatchTask
from routelings.models.current import get_model
from routelings.models.providers.errors import convert_to_setup_error
from routelings.runner.case import CaseOptions
from routelings.runner.events import EventHandler
from routelings.runner.pipeline import open_pipeline

_TYPICAL_REQUEST_CHARACTERS = 2_400  # the judge's system prompt, a rubric, a ticket and an answer


async def estimate_judge_request(job: EstimateJudgeJob, emit: EventHandler) -> RequestEstimate:
    return await asyncio.to_thread(estimate_request, job.spec, _TYPICAL_REQUEST_CHARACTERS, is_free_text=False)


async def judge_answers(job: JudgeAnswersJob, emit: EventHandler) -> None:
    options = CaseOptions(on_request=disable_retries)

    async def run_attempt(judge_task: BatchTask) -> tuple[Judgement, Exception | None]:
        assert isinstance(judge_task, JudgeTask)
        judgements: list[Judgement] = []

        async def request_judgement() -> None:
            judgements.append(await _judge_answer(judge_task, job.spec))

        result = await pipeline.run_function(request_judgement, options)
        judgement = judgements[0] if judgements else Judgement(error=result.to_outcome().error)
        return judgement, get_invalidating_error(result)

    with open_pipeline(job) as pipeline:
        await schedule_tasks(job, run_attempt, emit)


async def _judge_answer(judge_task: JudgeTask, spec: str) -> Judgement:
    try:
        grading = await judge_input_output(judge_task.text, judge_task.answer, judge_task.rubric, get_model(spec))
    except (AgentRunError, ValueError) as error:
        setup_error = convert_to_setup_error(error)
        return Judgement(error=setup_error.cause if setup_error else redact(str(error)))
    if not 0 <= grading.score <= 1:
        return Judgement(error="The judge's score was not between 0 and 1.")
    return Judgement(score=grading.score, passed=grading.pass_, reason=redact(grading.reason))
