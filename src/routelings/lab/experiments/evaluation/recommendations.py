"""Recommendations from an eval's scores, in order of priority."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from routelings.core.suggestions import Suggestion, SuggestionNote
from routelings.core.text import format_count
from routelings.datasets.notes import format_items
from routelings.lab.experiments.evaluation.scores import EvalScores
from routelings.lab.experiments.jobs import RouterMetadata
from routelings.models.local.catalog import CHAT_MODELS
from routelings.runner.events import ABSTAIN_LABEL

MAX_OVERLAP_COUNT = 3
MIN_OVERLAP_RATIO = 0.05  # misroutes between two routes, as a fraction of their cases


def _format_labels(labels: Sequence[str]) -> str:
    return format_items([f"`{label}`" for label in labels], 4)


def build_recommendations(scores: EvalScores, metadata: RouterMetadata, labels: Collection[str]) -> list[str]:
    """`labels` are those of all the data, also when only a sample was run."""
    recommendations: list[str] = []
    if error_count := len(scores.errors):
        recommendations.append(f"{format_count(error_count, 'case')} raised an error: fix that first.")
    if missing_route_count := len(scores.missing_routes):
        recommendations.append(
            f"{format_count(missing_route_count, 'case')} printed no `[route]` line. "
            "Print it before any specialist is called."
        )
    if fallback_count := len(scores.fallbacks):
        recommendations.append(
            f"{format_count(fallback_count, 'case')} fell back to the default route: see their reasoning."
        )
    if builtin_models := _find_builtin_chat_classifiers(scores):
        statement = (
            "This score does not measure the router. The matcher only returns structured output, so the request "
            f"went to {' and '.join(builtin_models)}, which is too small to follow an output format. "
            "Use a larger model."
        )
        recommendations.insert(0, SuggestionNote(statement, Suggestion.CHOOSE_MODEL))
    predicted_labels = {label for result in scores.routed for label in result.predicted}
    default_routes = {label for result in scores.fallbacks for label in result.outcome.labels}
    # A classifier's labels need not be routes: they may be difficulty levels, for example.
    if metadata.routes and predicted_labels <= set(metadata.routes):
        recommendations += _generate_route_recommendations(metadata, labels, predicted_labels | default_routes)
    return [*recommendations, *_generate_overlap_recommendations(scores, is_trained=metadata.classifier is not None)]


def _find_builtin_chat_classifiers(scores: EvalScores) -> list[str]:
    """Return the built-in chat models, if they were the only models used in most incorrect cases."""
    builtin_names = {model.name for model in CHAT_MODELS.values()}
    model_sets = [
        models for result in scores.incorrect if (models := set(result.outcome.models)) and models <= builtin_names
    ]
    return sorted(set().union(*model_sets)) if 2 * len(model_sets) > len(scores.incorrect) else []


def _generate_route_recommendations(
    metadata: RouterMetadata, labels: Collection[str], used_routes: Collection[str]
) -> Iterator[str]:
    if missing := [label for label in labels if label not in (*metadata.routes, *used_routes, ABSTAIN_LABEL)]:
        yield f"The router has no route for {_format_labels(missing)}: add one, or relabel those cases."
    if metadata.undescribed_routes:
        yield f"No description in the prompt: {_format_labels(metadata.undescribed_routes)}. Add one for each."
    if metadata.example_only_routes:
        yield f"Examples but no description: {_format_labels(metadata.example_only_routes)}. Add one for each."
    if untested := [route for route in metadata.routes if route not in labels]:
        yield f"No cases for {_format_labels(untested)}. Add some to the data."


def _generate_overlap_recommendations(scores: EvalScores, *, is_trained: bool) -> Iterator[str]:
    case_counts = {route.label: route.case_count for route in scores.routes}
    confusion = scores.confusion
    pair_counts: Counter[tuple[str, ...]] = Counter()
    for (expected, predicted), case_count in confusion.items():
        if expected != predicted and predicted in case_counts and ABSTAIN_LABEL not in (expected, predicted):
            pair_counts[tuple(sorted((expected, predicted)))] += case_count
    pairs = [
        pair
        for pair, case_count in pair_counts.most_common()
        if case_count >= max(2, MIN_OVERLAP_RATIO * sum(map(case_counts.__getitem__, pair)))
    ]
    for first, second in pairs[:MAX_OVERLAP_COUNT]:
        forward_count = confusion[first, second]
        reverse_count = confusion[second, first]
        total_count = forward_count + reverse_count
        if is_trained:
            yield f"`{first}` and `{second}` overlap ({total_count} cases): check their labels, or label more rows."
        elif forward_count and reverse_count:
            yield f"`{first}` and `{second}` overlap ({total_count} cases): describe the difference, or merge them."
        else:
            source, destination = (first, second) if forward_count else (second, first)
            yield (
                f"`{source}` has {total_count} cases misrouted to `{destination}`: "
                "describe their topic in the prompt, or apply a rule in code if they are exceptions."
            )
