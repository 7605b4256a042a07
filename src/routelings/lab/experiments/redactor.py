"""The redaction boundary of eval and bench.

Only a plan's `job` and `dataset` hold original texts. Cases and notes are redacted as they enter the plan, and outcomes
as they arrive from the worker or a file; reports, exports, journals and saved runs are built from those.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from routelings.core.redaction import create_redactor
from routelings.core.suggestions import SuggestionNote
from routelings.lab.experiments.cases import ExperimentCase
from routelings.models.settings import Settings
from routelings.runner.outcome import CaseOutcome


class ExperimentRedactor:
    def __init__(self) -> None:
        self.redact_text = lru_cache(maxsize=4096)(create_redactor())  # labels and model names repeat

    def redact_texts(self, texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self.redact_text, texts))

    def redact_note(self, note: str) -> str:
        if isinstance(note, SuggestionNote):
            return SuggestionNote(self.redact_text(note.statement), note.suggestion)
        return self.redact_text(note)

    def redact_settings(self, settings: Settings) -> Settings:
        return Settings(model=self.redact_text(settings.model), small_model=self.redact_text(settings.small_model))

    def redact_case(self, case: ExperimentCase) -> ExperimentCase:
        """The history is dropped, because no report shows it."""
        return ExperimentCase(
            text=self.redact_text(case.text),
            labels=self.redact_texts(case.labels),
            line=case.line,
            row_index=case.row_index,
            facts=self.redact_texts(case.facts),
        )

    def redact_outcome(self, outcome: CaseOutcome) -> CaseOutcome:
        return replace(
            outcome,
            labels=self.redact_texts(outcome.labels),
            reasoning=self.redact_text(outcome.reasoning),
            error=self.redact_text(outcome.error),
            answer=self.redact_text(outcome.answer),
            models=self.redact_texts(outcome.models),
        )
