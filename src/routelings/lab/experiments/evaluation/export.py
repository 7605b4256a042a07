"""Scored cases and predicted labels, as tables."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from routelings.datasets.cases import Dataset
from routelings.datasets.export import Value, export_rows
from routelings.datasets.labels import label_cells
from routelings.lab.experiments.evaluation.scores import EvalScores, ScoredCase
from routelings.runner.outcome import CaseOutcome

RESULT_COLUMNS = ("line", "text", "label", "routed", "right", "confidence", "fallback", "reasoning", "error")


def _round_confidence(outcome: CaseOutcome | None) -> float | None:
    return None if outcome is None or outcome.confidence is None else round(outcome.confidence, 4)


def build_result_row(result: ScoredCase) -> tuple[Value, ...]:
    """The values of `RESULT_COLUMNS`."""
    return (
        result.case.line,
        result.case.text,
        result.case.labels,
        result.predicted,
        result.is_correct,
        _round_confidence(result.outcome),
        result.is_fallback,
        result.outcome.reasoning,
        result.outcome.error,
    )


def export_results(path: Path, scores: EvalScores) -> None:
    export_rows(path, RESULT_COLUMNS, map(build_result_row, scores.results))


def export_predictions(path: Path, dataset: Dataset, outcomes: Mapping[int, CaseOutcome]) -> None:
    """Write every row and column of `dataset`, redacted, with the labels of `outcomes` (by row index) filled in."""
    cells_by_labels = label_cells(outcome.labels for outcome in outcomes.values())  # text, like the other cells
    columns = list(dataset.columns)
    label_index = len(columns) if dataset.label_column is None else dataset.label_column
    missing_columns = ["label"] if dataset.label_column is None else []
    for name in (*missing_columns, "predicted", "confidence"):
        columns.append(f"router_{name}" if name in map(str.casefold, columns) else name)

    def generate_rows() -> Iterator[list[Value]]:
        for row_index, row in enumerate(dataset.rows):
            outcome = outcomes.get(row_index)
            cells: list[Value] = [*row.cells, *("" for _ in missing_columns)]
            if outcome:
                cells[label_index] = cells_by_labels[outcome.labels]
            yield [*cells, outcome is not None, _round_confidence(outcome)]

    export_rows(path, columns, generate_rows())
