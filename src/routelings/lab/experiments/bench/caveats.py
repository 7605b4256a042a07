"""Caveats on the interpretation of a bench run's metrics."""

from itertools import combinations

from routelings.core.suggestions import Suggestion, SuggestionNote
from routelings.core.text import format_count
from routelings.lab.experiments.bench.results import BenchRun
from routelings.models.local.catalog import CHAT_MODELS

_MATCHER = "matcher"


def build_caveats(run: BenchRun) -> list[str]:
    notes: list[str] = []
    answers = {variant: run.list_answers(variant) for variant in run.variants}
    models = {name: {model for answer in answers[name] for model in answer.outcome.models} for name in answers}
    all_models = set().union(*models.values())
    if all_models & {model.name for model in CHAT_MODELS.values()}:
        statement = (
            "The built-in chat model generated these answers: its quality and latency are no evidence about larger "
            "models."
        )
        notes.append(SuggestionNote(statement, Suggestion.CHOOSE_MODEL))
    if run.judge in CHAT_MODELS:
        notes.append("The built-in chat model is too small to judge: its verdicts are no evidence of quality.")

    def list_results(variant: str) -> list[tuple[object, ...]]:
        return [(answer.outcome.labels, answer.outcome.answer) for answer in answers[variant]]

    for first, second in combinations([name for name in run.variants if _MATCHER in models[name]], 2):
        if list_results(first) == list_results(second):
            notes.append(
                f'"{first}" and "{second}" tie because both built-in models classify with the same matcher; '
                "any difference in latency is noise."
            )
            break
    if out_of_fold_texts := {answer.ticket.text for answer in run.all_answers if answer.outcome.is_out_of_fold}:
        notes.append(f"The classifier trained on {format_count(len(out_of_fold_texts), 'ticket')}: scored out of fold.")
    has_facts = any(ticket.facts for ticket in run.tickets)
    if not has_facts and not run.judge:
        statement = "Quality is not measured, because the tickets have no expected facts: add a column `facts`."
        notes.append(SuggestionNote(statement, Suggestion.ADD_JUDGE))
    elif has_facts and len(run.variants) > 1:
        significant_variants = " and ".join(
            f'"{variant}"' for variant in run.variants[1:] if run.has_significant_quality_difference(variant)
        )
        notes.append(
            f"Quality differs significantly from the baseline for {significant_variants}."
            if significant_variants
            else "No difference in quality is significant at this sample size."
        )
    if len(run.variants) == 1:
        notes.append("There is only one variant: define two or more handlers in `VARIANTS`.")
    return notes
