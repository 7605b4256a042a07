"""Next steps that depend on the front end: a flag on the command line, a key in the app."""

from enum import Enum
from typing import Self


class Suggestion(Enum):
    """Each value is the command line's wording. The app has its own for each member."""

    APPROVE_SPENDING = "That may cost money: add --yes."
    CHOOSE_COLUMNS = "--text and --label name other columns."
    CHOOSE_TEXT_COLUMN = "Name another column with --text."
    CHOOSE_LABEL_COLUMN = "Name the column of categories with --label."
    CHOOSE_DATA = "Name a file with texts and labels: `routelings eval ROUTER.py cases.csv`."
    CHOOSE_ROUTER = "Try `routelings eval p2`."
    CHOOSE_MODEL = "Select another model with `--model`."
    ADD_JUDGE = "`--judge MODEL` scores answers without them."
    INCREASE_SAMPLE = "--sample N runs more."
    REDUCE_SAMPLE = "A smaller --sample costs less."
    USE_FEWER_EXAMPLES = "Add rows, or take fewer with --examples."
    USE_FINAL_ROWS = "`eval --final` scores those."


class SuggestionNote(str):
    """A statement with a suggestion. Its string value is the command line's wording of both."""

    statement: str
    suggestion: Suggestion

    def __new__(cls, statement: str, suggestion: Suggestion) -> Self:
        note = super().__new__(cls, f"{statement} {suggestion.value}")
        note.statement = statement
        note.suggestion = suggestion
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[str, Suggestion]]:
        return type(self), (self.statement, self.suggestion)
