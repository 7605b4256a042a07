"""An experiment's cases: their type, and the rows that must not be scored."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from routelings.core.errors import SetupError
from routelings.core.redaction import create_redactor
from routelings.core.suggestions import Suggestion, SuggestionNote
from routelings.core.text import format_count
from routelings.course.workspace import RouterTarget
from routelings.datasets.cases import read_cases
from routelings.datasets.masking import fingerprint
from routelings.lab.experiments.task import HistoryTurn
from routelings.lab.scaffold.layout import get_cases_path


@dataclass(frozen=True, kw_only=True, slots=True)
class ExperimentCase:
    text: str
    labels: tuple[str, ...] = ()  # the expected routes
    line: int = 0
    row_index: int = 0  # in `Dataset.rows`
    history: tuple[HistoryTurn, ...] = ()
    facts: tuple[str, ...] = ()  # expected in the answer


def exclude_examples(
    cases: Sequence[ExperimentCase], example_texts: Set[str], notes: list[str]
) -> list[ExperimentCase]:
    """Remove the cases that the router's prompt quotes."""
    remaining = [case for case in cases if case.text not in example_texts]
    if cases and not remaining:
        raise SetupError(
            "Every case is one of the router's own examples.", "Score it on rows that are not in its prompt."
        )
    if excluded_count := len(cases) - len(remaining):
        notes.append(f"{format_count(excluded_count, 'row')} excluded: they are examples in the router's prompt.")
    return remaining


def exclude_final_rows(cases: Sequence[ExperimentCase], target: RouterTarget, notes: list[str]) -> list[ExperimentCase]:
    """Remove the cases that are in the router's held-out file, which only `eval --final` may score."""
    path = get_cases_path(target.path, final=True)
    if not path.is_file():
        return list(cases)
    redact = create_redactor()  # `new` writes the file redacted, unlike the source export
    held_out = {fingerprint(redact(row.text)) for row in read_cases(path, need_labels=False).rows}
    remaining = [case for case in cases if fingerprint(redact(case.text)) not in held_out]
    reason = f"held out in {path.parent.name}/{path.name} for the final measurement"
    if not remaining:
        raise SetupError(f"Every case is {reason}.", Suggestion.USE_FINAL_ROWS)
    if excluded_count := len(cases) - len(remaining):
        notes.append(
            SuggestionNote(f"{format_count(excluded_count, 'row')} excluded: {reason}.", Suggestion.USE_FINAL_ROWS)
        )
    return remaining
