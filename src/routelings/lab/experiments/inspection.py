"""The worker handler that finds a router's routes, prompts and requests by running queries on a stub model."""

import asyncio
import json
import runpy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from routelings.core.errors import SetupError
from routelings.course.catalog import get_demo_tickets_path
from routelings.datasets.cases import Case
from routelings.lab.experiments.fingerprint import compute_router_fingerprint
from routelings.lab.experiments.handlers import TaskRunner
from routelings.lab.experiments.jobs import (
    BenchTicket,
    InspectRouterJob,
    RequestEstimate,
    RouterMetadata,
    build_consent_error,
)
from routelings.lab.experiments.prices import estimate_request
from routelings.lab.experiments.task import BatchTask
from routelings.lab.scaffold.examples import exclude_router_examples
from routelings.lab.scaffold.handlers import describe_artifact, get_router_exports
from routelings.models.json_schema import collect_descriptions, find_label_fields
from routelings.models.matcher.enum_names import find_member_names
from routelings.models.matcher.output_schema import parse_output_schema
from routelings.models.matcher.prompt_parser import parse_prompt
from routelings.models.specs import get_trained_path, normalize_spec, uses_matcher
from routelings.models.trained.model import read_classifier_file
from routelings.runner.case import CaseOptions, InterceptedRequest
from routelings.runner.classification import get_output_schema
from routelings.runner.events import EventHandler
from routelings.runner.jobs import FreeTextPolicy, JobFailedError, NetworkPolicy, StopAt
from routelings.runner.model_overrides import PLACEHOLDER_TEXT
from routelings.runner.network import isolate_from_network
from routelings.runner.pipeline import ExecutionPipeline, open_pipeline
from routelings.runner.record import CaseRecord
from routelings.runner.router import LoadedRouter

MAX_TRIAL_QUERIES = 3


@dataclass(frozen=True, kw_only=True)
class _RecordedRequest:
    spec: str
    instructions: str
    conversation: str
    schema: dict[str, Any]
    is_free_text: bool
    has_tools: bool
    is_after_route: bool


def _summarize_request(request: InterceptedRequest, spec: str) -> _RecordedRequest:
    parameters = request.parameters
    parts = [
        (part.part_kind, str(getattr(part, "content", ""))) for message in request.messages for part in message.parts
    ]
    instructions = [part.content for part in parameters.instruction_parts or ()]
    instructions += [text for kind, text in parts if kind == "system-prompt"]
    instructions += [f"{tool.name}: {tool.description}" for tool in parameters.function_tools]
    return _RecordedRequest(
        spec=normalize_spec(spec),
        instructions="\n".join(instructions),
        conversation="\n".join(text for kind, text in parts if kind != "system-prompt"),
        schema=get_output_schema(parameters) or {},
        is_free_text=request.is_free_text,
        has_tools=bool(parameters.function_tools),
        is_after_route=request.is_after_route,
    )


def _select_typical_texts(texts: Sequence[str]) -> list[str]:
    """Return the texts closest to the mean length, which give the best cost estimate."""
    mean = fmean(map(len, texts))
    return sorted(texts, key=lambda text: abs(len(text) - mean))[:MAX_TRIAL_QUERIES]


def _choose_free_text_policy(record: CaseRecord, requests: Sequence[_RecordedRequest]) -> FreeTextPolicy:
    early_count = sum(
        request.is_free_text and not request.has_tools and not request.is_after_route for request in requests
    )
    if early_count == 0:
        return FreeTextPolicy.BEFORE_STRUCTURED_OUTPUT
    only_answers = early_count == 1 and not record.routes and PLACEHOLDER_TEXT in record.text
    return FreeTextPolicy.NEVER if only_answers else FreeTextPolicy.BEFORE_ROUTE


def _add_routes(metadata: RouterMetadata, requests: Sequence[_RecordedRequest]) -> RouterMetadata:
    for request in requests:
        for name, label_set in find_label_fields(request.schema).items():
            prompt = "\n".join([request.instructions, request.conversation, *collect_descriptions(request.schema)])
            title = next(field.title for field in parse_output_schema(request.schema).fields if field.name == name)
            member_names = find_member_names(title, label_set.values, prompt)
            labels_by_name = {member_names.get(label, label): label for label in label_set.labels}
            undescribed_entries = [
                replace(entry, label=label)
                for entry in parse_prompt(prompt, list(labels_by_name)).labels
                if not (entry.phrases or entry.catch_all)
                and (label := labels_by_name[entry.label]) not in label_set.descriptions
            ]
            return replace(
                metadata,
                routes=tuple(label_set.labels),
                lists_routes=label_set.is_list,
                undescribed_routes=tuple(entry.label for entry in undescribed_entries if not entry.examples),
                example_only_routes=tuple(entry.label for entry in undescribed_entries if entry.examples),
            )
    return metadata


def _add_classifier(
    metadata: RouterMetadata, requests: Sequence[_RecordedRequest], router: LoadedRouter
) -> RouterMetadata:
    for request in requests:
        if path := get_trained_path(request.spec):
            return replace(
                _add_routes(metadata, [request]),
                classifier=describe_artifact(path, read_classifier_file(path)),
                threshold=get_router_exports(router.module).threshold,
                undescribed_routes=(),  # a trained classifier reads no descriptions
            )
    return metadata


def _parse_tickets(exported: Any) -> list[BenchTicket]:
    try:
        return [
            BenchTicket(
                text=str(item.text), routes=_get_string_tuple(item, "routes"), facts=_get_string_tuple(item, "facts")
            )
            for item in exported
        ]
    except AttributeError, TypeError:
        raise SetupError(
            "TICKETS is not a list of tickets.", "Each needs `.text`, and may have `.routes` and `.facts`."
        ) from None


def _get_string_tuple(ticket: object, name: str) -> tuple[str, ...]:
    value = getattr(ticket, name, ())
    return (value,) if isinstance(value, str) else tuple(map(str, value))


def _load_demo_tickets(router: LoadedRouter) -> list[BenchTicket]:
    path = get_demo_tickets_path()
    imported_tickets = getattr(getattr(router.module, path.stem, None), "TICKETS", None)
    return _parse_tickets(imported_tickets or runpy.run_path(str(path))["TICKETS"])


def _add_tickets(metadata: RouterMetadata, router: LoadedRouter) -> RouterMetadata:
    if exported_tickets := getattr(router.module, "TICKETS", None):
        return replace(metadata, tickets=_parse_tickets(exported_tickets))
    demo_tickets = _load_demo_tickets(router)
    routes = metadata.routes
    desk_routes = {route for ticket in demo_tickets for route in ticket.routes}
    uses_demo_queries = not router.metadata.queries or any(
        ticket.text in router.metadata.queries for ticket in demo_tickets
    )
    is_desk = 2 * len(desk_routes & set(routes)) > len(desk_routes | set(routes)) if routes else uses_demo_queries
    return replace(metadata, tickets=demo_tickets, uses_demo_tickets=True) if is_desk else metadata


def _estimate_requests(requests: Sequence[_RecordedRequest], stop_at: StopAt) -> list[RequestEstimate]:
    return [
        estimate_request(
            request.spec,
            len(request.instructions) + len(request.conversation) + len(json.dumps(request.schema)),
            is_free_text=request.is_free_text,
        )
        for request in requests
        if stop_at is StopAt.ANSWER or not (request.is_free_text and request.is_after_route)
    ]


async def _run_trial_queries(
    pipeline: ExecutionPipeline, runner: TaskRunner, texts: Sequence[str]
) -> tuple[dict[str | None, list[_RecordedRequest]], FreeTextPolicy]:
    """Return one query's requests by variant, and the policy that allows only the classifiers' requests."""
    requests: list[_RecordedRequest] = []

    def record_request(request: InterceptedRequest) -> InterceptedRequest:
        if request.spec is not None:
            requests.append(_summarize_request(request, request.spec))
        return request

    stop_at = pipeline.job.stop_at
    requests_by_variant = {}
    for variant in runner.handlers:
        for text in _select_typical_texts(texts):
            requests.clear()
            record = (await runner.run_task(BatchTask(key="", text=text, variant=variant), record_request)).record
            requests_by_variant[variant] = requests.copy()
            if (requests and (record.routes or stop_at is StopAt.ANSWER)) or pipeline.denied_accesses:
                break
    policy = _choose_free_text_policy(record, requests)
    if policy is FreeTextPolicy.NEVER and stop_at is not StopAt.ANSWER:
        for recorded in requests_by_variant.values():
            recorded[:] = [request for request in recorded if request.has_tools or not request.is_free_text]
    return requests_by_variant, policy


async def inspect_router(job: InspectRouterJob, emit: EventHandler) -> RouterMetadata:
    with open_pipeline(job) as pipeline:
        try:
            router = await pipeline.load_router(job.path)
        except JobFailedError as failure:
            if pipeline.denied_accesses:
                raise build_consent_error(min(pipeline.denied_accesses), "while it loads") from failure
            raise
        with isolate_from_network(pipeline.handle_denial):
            texts = job.texts or router.metadata.queries or ["Hello"]
            runner = TaskRunner(pipeline, router, CaseOptions(), compares_variants=job.compares_variants)
            requests_by_variant, free_text_policy = await _run_trial_queries(pipeline, runner, texts)
    requests = [request for recorded in requests_by_variant.values() for request in recorded]
    uses_network = job.network_policy is NetworkPolicy.ALLOW or bool(pipeline.denied_accesses - {"model"})

    def build_metadata() -> RouterMetadata:
        specs = [job.settings.model, job.settings.small_model, *(request.spec for request in requests)]
        prompts = [f"{request.instructions}{request.conversation}{request.schema}" for request in requests]
        cases = [Case(text=text, labels=(), line=index) for index, text in enumerate(job.texts)]
        matcher_requests = [
            request
            for request in requests
            if uses_matcher(request.spec) and (request.has_tools or not request.is_free_text)
        ]
        metadata = RouterMetadata(
            info=router.metadata,
            fingerprint=compute_router_fingerprint(job.path, specs, prompts),
            requests={
                name: _estimate_requests(recorded, job.stop_at) for name, recorded in requests_by_variant.items()
            },
            has_own_provider=uses_network or bool(pipeline.denied_accesses),
            uses_network=uses_network,
            free_text_policy=free_text_policy,
            handle_name=runner.handle_name,
            matcher_specs=frozenset(request.spec for request in matcher_requests),
            matcher_prompts=frozenset(request.instructions for request in matcher_requests),
            example_indices=frozenset(range(len(cases)))
            - {case.line for case in exclude_router_examples(cases, router.module)},
        )
        metadata = _add_classifier(_add_routes(metadata, requests), requests, router)
        return _add_tickets(metadata, router) if job.stop_at is StopAt.ANSWER else metadata

    return await asyncio.to_thread(build_metadata)
