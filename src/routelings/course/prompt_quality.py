"""Evaluate a classifier's label descriptions with the matcher and labelled cases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import ModelRequestParameters
from routelings.classifier.encoder import Vectors
from routelings.core.text import truncate_to_line
from routelings.models.matcher.classification_tasks import build_tool_classification, parse_typed_output
from routelings.models.matcher.conversation import parse_conversation
from routelings.models.matcher.encoder import embed_text
from routelings.models.matcher.masking import END_OF_SECTION, normalize_label
from routelings.models.matcher.parsed_prompt import ParsedLabel, ParsedPrompt, SentenceStatus
from routelings.models.matcher.scoring import LabelScorer
from routelings.models.matcher.single_label import choose_label

LabelledCases = Sequence[tuple[str, str]]
PromptDefect = tuple[str, str]  # (actual, expected)

_EXPECTED_DESCRIPTIONS = 'a few words for each label on what belongs there, as in "billing: charges, refunds, invoices"'
_MAX_QUOTE_LENGTH = 160
_MIN_EXCLUSION_SIMILARITY = 0.2
_EXCLUSION_MARGIN = 0.15  # an exception such as "hotel reviews" is about as similar to the cases as "hotels" is
_MAX_EXCLUDED_SHARE = 0.4  # of a label's own cases
_MIN_SEPARATION = 0.085  # a description without information has a separation of about 0
_MIN_RELEVANCE = 0.2  # below it, a description is unrelated to its own cases, as "asks an expert" is


@dataclass(frozen=True, kw_only=True)
class PromptVerdict:
    passed: bool
    accuracy: float
    actual: str
    expected: str
    instruction_count: int = 0
    """The number of sentences that only an LLM follows."""


def evaluate_prompt(
    messages: Sequence[ModelMessage],
    parameters: ModelRequestParameters,
    cases: LabelledCases,
    *,
    min_accuracy: float = 0.75,
) -> PromptVerdict:
    """Evaluate a recorded classifier request on (text, label) `cases`. Embedding blocks the calling thread."""
    instructions = parse_conversation(messages, parameters).instructions
    output = parse_typed_output(instructions, parameters)
    expected_labels = {label for _, label in cases}
    classifications = list(output.classifications.values()) if output else []
    if tools := parameters.declared_function_tools:
        classifications.append(build_tool_classification(instructions, tools))
        instructions += "".join(f"\n{tool.name}" for tool in tools if tool.description)
    classification = next(
        (
            candidate
            for candidate in classifications
            if expected_labels <= {entry.label for entry in candidate.parsed_prompt.labels}
        ),
        None,
    )
    if classification is None:
        actual = "the classifier's output has no field that offers every label"
        return PromptVerdict(
            passed=False,
            accuracy=0,
            actual=actual,
            expected=f"a choice of {_format_label_list(sorted(expected_labels))}",
        )

    predictions = _route_cases(classification.scorer, cases)
    misroutes = [
        (text, label, predicted)
        for (text, label), predicted in zip(cases, predictions, strict=True)
        if predicted != label
    ]
    accuracy = 1 - len(misroutes) / len(cases)
    score = f"{len(cases) - len(misroutes)} of {len(cases)} labelled cases are routed correctly ({accuracy:.0%})"
    parsed_prompt = classification.parsed_prompt
    defect = (
        _find_override(parsed_prompt)
        or _find_inverted_description(parsed_prompt, cases)
        or _find_missing_descriptions(parsed_prompt, instructions)
        or _find_misleading_descriptions(parsed_prompt, cases, is_accurate=accuracy >= min_accuracy)
    )
    if not defect and accuracy < min_accuracy:
        (label, predicted), _ = Counter((label, predicted) for _, label, predicted in misroutes).most_common(1)[0]
        text = next(text for text, *route in misroutes if route == [label, predicted])
        hint = "" if classification.scorer.catch_all_index is not None else '; name one label for "anything else"'
        defect = (
            f'{score}; "{text}" went to {predicted}, not {label}',
            f"{min_accuracy:.0%} or more: describe {label} in more detail{hint}",
        )
    actual, expected = defect or (score, f"every label described, and {min_accuracy:.0%} or more")
    return PromptVerdict(
        passed=not defect,
        accuracy=accuracy,
        actual=actual,
        expected=expected,
        instruction_count=parsed_prompt.instruction_count,
    )


def _find_override(parsed_prompt: ParsedPrompt) -> PromptDefect | None:
    for sentence in parsed_prompt.sentences:
        if sentence.is_override:
            return (
                f"“{truncate_to_line(sentence.text, _MAX_QUOTE_LENGTH)}” overrides the descriptions: "
                "the matcher ignores it, but an LLM would follow it",
                "a prompt in which the descriptions decide the label",
            )
    return None


def _find_inverted_description(parsed_prompt: ParsedPrompt, cases: LabelledCases) -> PromptDefect | None:
    """Detect a label that excludes the topics of its own cases."""
    vectors = np.array([embed_text(text) for text, _ in cases])
    for entry in parsed_prompt.labels:
        is_own = np.array([label == entry.label for _, label in cases])
        if not entry.exclusions or is_own.all() or not is_own.any():
            continue
        similarities = vectors @ np.array([embed_text(text) for text in entry.exclusions]).T
        excluded_texts = set(map(str.casefold, entry.exclusions))
        included_texts = [text for text in (*entry.phrases, *entry.examples) if text.casefold() not in excluded_texts]
        is_excluded = similarities.max(axis=1) >= _MIN_EXCLUSION_SIMILARITY
        for text in included_texts:
            is_excluded &= similarities.max(axis=1) >= vectors @ embed_text(text) + _EXCLUSION_MARGIN
        if is_excluded[is_own].mean() > max(_MAX_EXCLUDED_SHARE, 2 * is_excluded[~is_own].mean()):
            topic = entry.exclusions[similarities[is_own].mean(axis=0).argmax()]
            sentences = [
                sentence.text
                for sentence in parsed_prompt.sentences
                if SentenceStatus.EXCLUSION in sentence.statuses and entry.name in sentence.labels
            ]
            text = max(sentences, key=lambda text: sum(word in text for word in topic.split()), default=topic)
            return (
                f"“{truncate_to_line(text, _MAX_QUOTE_LENGTH)}” excludes from {entry.label} what belongs there",
                f"what {entry.label} covers; exclude only the topics of other labels",
            )
    return None


def _find_missing_descriptions(parsed_prompt: ParsedPrompt, instructions: str) -> PromptDefect | None:
    """Detect a prompt that is blank, omits a label, or only repeats the label names."""
    missing = parsed_prompt.undescribed_labels
    if len(missing) == len(parsed_prompt.labels):
        if not instructions.replace(END_OF_SECTION, "").strip():
            return "the instructions are blank", _EXPECTED_DESCRIPTIONS
        if not any(normalize_label(label) in normalize_label(instructions) for label in missing):
            return f"the instructions never mention {_format_label_list(missing, 'or')}", _EXPECTED_DESCRIPTIONS
    if not any(map(_has_text_beyond_name, parsed_prompt.labels)):
        return "the instructions name the labels but don't say what each one covers", _EXPECTED_DESCRIPTIONS
    if missing:
        return (
            f"the matcher found no description of {_format_label_list(missing, 'or')}",
            f'a line such as "{missing[0]}: ..." that says what belongs there',
        )
    return None


def _find_misleading_descriptions(
    parsed_prompt: ParsedPrompt, cases: LabelledCases, *, is_accurate: bool
) -> PromptDefect | None:
    """Detect swapped or vague descriptions. Label names are excluded from scoring, since they would mask both."""
    separations = _compute_separations(parsed_prompt, cases)
    own_separation = {entry: by_label.get(entry.label, _MIN_SEPARATION) for entry, by_label in separations.items()}
    # The cases of a broad label share no topic: exclude the catch-all, or else the lowest-scoring label.
    specific = sorted((entry for entry in own_separation if not entry.catch_all), key=own_separation.__getitem__)
    specific = specific if any(entry.catch_all for entry in parsed_prompt.labels) else specific[1:]
    is_vague = bool(specific) and (
        own_separation[specific[0]] < -_MIN_SEPARATION
        or (own_separation[specific[0]] < 0 and _compute_relevance(parsed_prompt, specific[0], cases) < _MIN_RELEVANCE)
        or fmean(own_separation[entry] for entry in specific) < _MIN_SEPARATION
    )
    if is_accurate and not is_vague:
        return None
    distinct_labels = {entry.label for entry in own_separation if own_separation[entry] >= _MIN_SEPARATION / 2}
    for entry, by_label in separations.items():
        other = max(by_label, key=by_label.__getitem__)
        if not is_accurate and not distinct_labels & {entry.label, other} and by_label[other] >= _MIN_SEPARATION:
            return (
                f"the descriptions look swapped: {_summarize_description(entry)} "
                f"is listed under {entry.label} but matches {other}",
                "each description beside its own label",
            )
    if not is_vague:
        return None
    weakest = next(entry for entry in own_separation if own_separation[entry] < _MIN_SEPARATION and not entry.catch_all)
    return (
        f"the descriptions are too vague: {_summarize_description(weakest)} "
        f"doesn't distinguish {weakest.label} from the other labels",
        "concrete topics that distinguish the labels",
    )


def _compute_relevance(parsed_prompt: ParsedPrompt, entry: ParsedLabel, cases: LabelledCases) -> float:
    """Return the highest similarity between a phrase of `entry`'s description and a case of its label."""
    phrases = LabelScorer(parsed_prompt, use_names=False).get_label_vectors(parsed_prompt.labels.index(entry))
    return max(float(np.max(phrases @ embed_text(text))) for text, label in cases if label == entry.label)


def _compute_separations(parsed_prompt: ParsedPrompt, cases: LabelledCases) -> dict[ParsedLabel, dict[str, float]]:
    """Return, per description and label, how well its best phrase separates that label's cases from the others."""
    scorer = LabelScorer(parsed_prompt, use_names=False)
    vectors = np.array([embed_text(text) for text, _ in cases])
    labels = sorted({label for _, label in cases})

    def compute_separation(phrases: Vectors, label: str) -> float:
        similarities = phrases @ vectors.T
        is_own = np.array([own == label for _, own in cases])
        own, others = (np.sort(similarities[:, mask])[:, -3:].mean(axis=1) for mask in (is_own, ~is_own))
        return float(np.max(own - others))

    return {
        entry: {label: compute_separation(scorer.get_label_vectors(index), label) for label in labels}
        for index, entry in enumerate(parsed_prompt.labels)
        if (entry.phrases or entry.examples) and len(labels) > 1
    }


def _route_cases(scorer: LabelScorer, cases: LabelledCases) -> list[str]:
    return [choose_label(scorer, text).labels[0] for text, _ in cases]


def _has_text_beyond_name(entry: ParsedLabel) -> bool:
    return bool(entry.examples) or any(
        normalize_label(phrase).rstrip("s") != normalize_label(entry.label).rstrip("s") for phrase in entry.phrases
    )


def _summarize_description(entry: ParsedLabel) -> str:
    text = ", ".join((entry.phrases or entry.examples)[:3]) or "anything else"
    return f'"{text[:60]}"'


def _format_label_list(labels: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(labels[:-1])} {conjunction} {labels[-1]}" if len(labels) > 1 else labels[0]
