"""Append one labelled case to a CSV file that the user may also edit."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout
from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.datasets.cases import Case, extract_texts, normalize_case_text
from routelings.datasets.cells import escape_formula, normalize_line, normalize_text
from routelings.datasets.columns import ColumnDetector, ColumnSelection
from routelings.datasets.export import export_cases, write_delimited
from routelings.datasets.labels import label_cells
from routelings.datasets.table import read_table


def keep_case(path: Path, text: str, labels: str | Sequence[str]) -> bool:
    """Append the case and return True, or relabel the rows that have its text and return False."""
    names = (redact(normalize_line(name)) for name in ([labels] if isinstance(labels, str) else labels))
    case = Case(text=redact(normalize_text(text)), labels=tuple(filter(None, names)))
    if not (case.text and case.labels):
        raise SetupError("A case needs a text and a label.")
    if path.suffix.lower() not in (".csv", ".tsv"):
        raise SetupError(f"Cannot add a case to {path}.", "Save cases in a .csv or .tsv file.")
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=10):
            if path.exists() and path.stat().st_size:
                return _upsert_case(path, case)
            export_cases(path, [case])
            return True
    except Timeout:
        raise SetupError(f"Another routelings process is writing {path}.", "Try again.") from None
    except UnicodeEncodeError:
        raise SetupError(f"The encoding of {path} cannot represent this case.", "Save the file as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.", "The case was not saved.") from None


def _upsert_case(path: Path, case: Case) -> bool:
    table = read_table(path, ColumnSelection())
    detector = ColumnDetector(path, table.columns, table.rows)
    text_indices, label_indices = detector.detect_columns(ColumnSelection(), require_label=True)
    texts, _ = extract_texts(table, text_indices)
    key = normalize_case_text(case.text)
    matching_lines = {
        row.line for row, text in zip(table.rows, texts, strict=True) if normalize_case_text(redact(text)) == key
    }
    other_cells = [row.cells[index] for row in table.rows if row.line not in matching_lines for index in label_indices]
    label_cell = escape_formula(label_cells([case.labels], other_cells)[case.labels])
    # The unmodified rows are written back, to preserve the file's title, order and other columns.
    rows = [row.cells for row in table.grid.rows]
    updated_rows = [row.cells for row in table.grid.rows if row.line in matching_lines]
    if not updated_rows:
        updated_rows = [[""] * len(table.columns)]
        updated_rows[0][text_indices[-1]] = escape_formula(case.text)
        rows += updated_rows
    for cells in updated_rows:
        cells += [""] * (len(table.columns) - len(cells))
        for index in label_indices:
            cells[index] = label_cell if index == label_indices[0] else ""
    write_delimited(path, rows, table.grid.delimiter, table.grid.encoding)
    return not matching_lines
