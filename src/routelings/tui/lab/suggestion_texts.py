"""The app's wording of each `Suggestion`: it names a key where the command line names a flag."""

from collections.abc import Mapping

from routelings.core.errors import SetupError, to_setup_error
from routelings.core.suggestions import Suggestion, SuggestionNote

SUGGESTION_TEXTS: Mapping[Suggestion, str] = {
    Suggestion.APPROVE_SPENDING: "That may cost money, so running it again asks first.",
    Suggestion.CHOOSE_COLUMNS: "C chooses other columns.",
    Suggestion.CHOOSE_TEXT_COLUMN: "C chooses another column.",
    Suggestion.CHOOSE_LABEL_COLUMN: "Choose the column of categories with C.",
    Suggestion.CHOOSE_DATA: "`D` chooses a file.",
    Suggestion.CHOOSE_ROUTER: "Choose another router with `Ctrl+O`.",
    Suggestion.CHOOSE_MODEL: "F9 switches the model.",
    Suggestion.ADD_JUDGE: "A judge (`J`) scores answers without them.",
    Suggestion.INCREASE_SAMPLE: "S runs more.",
    Suggestion.REDUCE_SAMPLE: "A smaller sample (`S`) costs less.",
    Suggestion.USE_FEWER_EXAMPLES: "Add rows, or take fewer examples (X).",
    Suggestion.USE_FINAL_ROWS: "In Eval, D offers them as the final rows.",
}


def format_note(note: str) -> str:
    return f"{note.statement} {SUGGESTION_TEXTS[note.suggestion]}" if isinstance(note, SuggestionNote) else note


def format_error(error: SetupError | OSError) -> str:
    setup_error = to_setup_error(error)
    return (
        f"{setup_error.cause} {SUGGESTION_TEXTS[setup_error.suggestion]}"
        if setup_error.suggestion
        else str(setup_error)
    )
