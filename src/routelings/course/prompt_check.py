"""Check a classifier's prompt on the matcher, or on the configured provider with --live."""

import asyncio
import csv
import hashlib
import json
from pathlib import Path

from pydantic_ai import ModelRequest, SystemPromptPart, UserPromptPart
from routelings.core.text import format_count
from routelings.course.check_api import CheckContext, assert_that
from routelings.course.matcher_choices import select_check_encoder
from routelings.course.prompt_quality import LabelledCases, evaluate_prompt
from routelings.course.stub_model import ModelCall
from routelings.models.json_schema import find_label_fields
from routelings.models.matcher.encoder import preload_encoder, use_encoder
from routelings.models.registry import build_model
from routelings.models.specs import uses_matcher
from routelings.runner.classification import get_output_field
from routelings.runner.network import allow_network

MIN_LIVE_ACCURACY = 0.85
_LIVE_CONCURRENCY = 4


def load_labelled_cases(path: Path) -> LabelledCases:
    with path.open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


async def check_prompt(context: CheckContext, call: ModelCall, cases: LabelledCases | None = None) -> str:
    """Score the prompt of `call` on `cases` (default: the challenge's), and return a summary of the score."""
    cases = cases or load_labelled_cases(context.job.challenge.cases_path)
    fingerprint = hashlib.sha256(json.dumps([call.instructions, call.schema, call.tools]).encode()).hexdigest()
    spec = context.job.settings.model
    if context.job.live and call.instructions and not uses_matcher(spec):
        with allow_network():
            correct_count = await _count_correct_on_provider(spec, call, cases)
        score = f"{spec} routed {correct_count} of {len(cases)} labelled cases correctly"
        assert_that(correct_count / len(cases) >= MIN_LIVE_ACCURACY, f"{score}.", f"{MIN_LIVE_ACCURACY:.0%} or more.")
        context.live_passes.append(fingerprint)
        return score
    if fingerprint in context.job.live_passes:
        return "passed with --live, and unchanged since"
    with use_encoder(select_check_encoder(call)):
        await asyncio.to_thread(preload_encoder)  # may download the English encoder
        verdict = await asyncio.to_thread(evaluate_prompt, call.messages, call.parameters, cases)
    assert_that(verdict.passed, f"{verdict.actual[0].upper()}{verdict.actual[1:]}.", f"{verdict.expected}.")
    summary = f"{verdict.accuracy:.0%} of {len(cases)} labelled cases on the matcher"
    if verdict.instruction_count:
        summary += f"; {format_count(verdict.instruction_count, 'instruction')} that only an LLM follows"
    return summary


async def _count_correct_on_provider(spec: str, call: ModelCall, cases: LabelledCases) -> int:
    model = await asyncio.to_thread(build_model, spec)
    system_parts = [part for message in call.messages for part in message.parts if isinstance(part, SystemPromptPart)]
    field = next(iter(find_label_fields(call.schema)), "")
    semaphore = asyncio.Semaphore(_LIVE_CONCURRENCY)

    async def is_correct(text: str, label: str) -> bool:
        async with semaphore:
            response = await model.request(
                [ModelRequest([*system_parts, UserPromptPart(text)])], None, call.requested_parameters
            )
        if call.schema is None:  # the labels are tools
            return [tool_call.tool_name for tool_call in response.tool_calls] == [label]
        return bool(get_output_field(response, field) == label)

    return sum(await asyncio.gather(*(is_correct(text, label) for text, label in cases)))
