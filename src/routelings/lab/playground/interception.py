"""The playground's request hook: records a router's prompt and applies the user's edits to it."""

from dataclasses import dataclass, field, replace

from routelings.core.redaction import redact
from routelings.lab.playground.edits import TICKET_PLACEHOLDER, apply_edits
from routelings.lab.playground.jobs import PlaygroundJob, QueryResult
from routelings.lab.playground.prompt_parts import INSTRUCTIONS, MESSAGE, transform_request
from routelings.models.json_schema import find_label_fields
from routelings.runner.case import InterceptedRequest
from routelings.runner.classification import get_output_schema
from routelings.runner.jobs import MATCHER_ONLY
from routelings.runner.model_overrides import BlockedModel


@dataclass(kw_only=True)
class PromptEditor:
    """Handles the requests of one ticket."""

    job: PlaygroundJob
    ticket: str
    query_result: QueryResult = field(default_factory=QueryResult)

    def edit_request(self, request: InterceptedRequest) -> InterceptedRequest:
        agent_name = request.agent_name or "model"
        options = _find_options(request)
        is_classifier = bool(options) or not request.is_after_route
        if is_classifier:
            self.query_result.options = self.query_result.options or options
            self.query_result.classifiers.append(agent_name)

        def edit_part(part: str, text: str) -> str:
            name = agent_name if part == INSTRUCTIONS else f"{agent_name}: {part}"
            if is_classifier and (part != MESSAGE or (TICKET_PLACEHOLDER in text and text != TICKET_PLACEHOLDER)):
                self.query_result.prompt_parts.setdefault(name, redact(text))
            if name not in self.job.edits:
                return text
            edited_text = apply_edits(redact(text), self.job.edits[name], self.ticket)
            return text if edited_text == redact(text) else edited_text

        messages, parameters = transform_request(request.messages, request.parameters, edit_part)
        # `model_override` replaces only routelings' models, but a preview must not run the router's own either.
        is_blocked = self.job.model_override == MATCHER_ONLY and request.spec is None
        model = BlockedModel(request.model) if is_blocked else request.model
        return replace(request, model=model, messages=messages, parameters=parameters)


def _find_options(request: InterceptedRequest) -> tuple[str, ...]:
    for label_set in find_label_fields(get_output_schema(request.parameters)).values():
        return tuple(label_set.labels)
    return () if request.is_after_route else tuple(tool.name for tool in request.parameters.function_tools)
