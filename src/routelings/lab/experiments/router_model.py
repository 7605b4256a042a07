"""Which model a standalone router runs on: --model, else a set ROUTER_MODEL variable, else the workspace's model."""

from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.core.suggestions import Suggestion, SuggestionNote
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.jobs import RouterMetadata
from routelings.models.settings import ROUTER_MODEL_VARIABLE, Settings, is_router_model_set
from routelings.models.specs import normalize_spec, uses_matcher


def select_settings(
    context: ExperimentContext, metadata: RouterMetadata, file_name: str, *, is_gated: bool
) -> tuple[Settings, list[str]]:
    """Return the settings for an experiment on the inspected router, and notes that name its model.

    `is_gated`: the score decides an exit status, so the matcher must not replace the file's model by default.
    """
    declared_model = metadata.info.declared_model
    settings = context.settings
    if declared_model is None or (metadata.has_own_provider and not metadata.specs):  # no model of the file is replaced
        return settings, []
    if not context.has_model_flag and is_router_model_set(context.workspace.root):
        spec = normalize_spec(declared_model, context.workspace.root, ROUTER_MODEL_VARIABLE)
        return Settings(model=spec, small_model=spec), [f"The model is {file_name}'s {ROUTER_MODEL_VARIABLE}."]
    if declared_model == settings.model:
        return settings, []
    if is_gated and not context.has_model_flag and uses_matcher(settings.model):
        redacted_model = redact(declared_model)
        raise SetupError(
            f"{file_name} uses {redacted_model}, but the gate would be applied to the matcher's score.",
            f"Name the model to score: `--model {redacted_model}`, or `--model {settings.model}` for the matcher.",
        )
    statement = (
        f"These results are for {settings.model}, not for {file_name}'s {ROUTER_MODEL_VARIABLE}, {declared_model}."
    )
    return settings, [statement if context.has_model_flag else SuggestionNote(statement, Suggestion.CHOOSE_MODEL)]
