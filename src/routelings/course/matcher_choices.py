"""Run the matcher on a recorded classifier call, for checks that need more than `check_prompt`'s accuracy."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from routelings.course.check_api import CheckFailedError
from routelings.course.stub_model import ModelCall
from routelings.models.local import store
from routelings.models.local.catalog import ENCODERS, ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from routelings.models.matcher.classification_tasks import ClassificationTask, parse_typed_output
from routelings.models.matcher.conversation import parse_conversation
from routelings.models.matcher.encoder import use_encoder
from routelings.models.matcher.encoder_selection import select_encoder
from routelings.models.matcher.multi_label import choose_labels
from routelings.models.matcher.parsed_prompt import ParsedPrompt
from routelings.models.matcher.single_label import LabelChoice, choose_label


def select_check_encoder(call: ModelCall, text: str = "") -> str:
    """Return the encoder that a run uses for the prompt of `call` and `text`. Fail if that needs a large download."""
    conversation = replace(parse_conversation(call.messages, call.parameters), text=text, earlier_turns=())
    encoder_name = select_encoder(ENGLISH_ENCODER, conversation, call.parameters)
    if encoder_name == MULTILINGUAL_ENCODER and not store.is_encoder_ready(encoder_name):
        megabytes = ENCODERS[encoder_name].download_bytes / 1e6
        raise CheckFailedError(
            f"Not scored: the prompt or a query is not English, and needs the multilingual encoder ({megabytes:.0f} MB)"
            ", which a check does not download.",
            "one run of the file, which downloads it; or English text.",
        )
    return encoder_name


async def compute_matcher_choices(
    call: ModelCall, texts: Iterable[str], *, excluded_label: str | None = None
) -> list[LabelChoice]:
    """Classify `texts` with the prompt of `call`, without an agent run. `excluded_label` is never selected."""
    return await asyncio.to_thread(_compute_choices, call, texts, excluded_label)


def _compute_choices(call: ModelCall, texts: Iterable[str], excluded_label: str | None) -> list[LabelChoice]:
    output = parse_typed_output(parse_conversation(call.messages, call.parameters).instructions, call.parameters)
    if not output or not output.schema.label_fields:
        raise CheckFailedError(
            f"The output of `{call.agent}` has no field that offers labels.", "a `Literal` of the categories."
        )
    label_field = output.schema.label_fields[0]
    classification = output.classifications[label_field.name]
    if excluded_label:
        entries = tuple(entry for entry in classification.parsed_prompt.labels if entry.label != excluded_label)
        classification = ClassificationTask(ParsedPrompt(labels=entries))
    select_labels = choose_labels if label_field.kind == "choices" else choose_label
    choices = []
    for text in texts:
        with use_encoder(select_check_encoder(call, text)):
            choices.append(select_labels(classification.scorer, text))
    return choices
