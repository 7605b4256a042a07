"""Change the label cells of a CSV or TSV text, and preserve every other character."""

import io
import re
from collections.abc import Collection, Sequence

from routelings.datasets.cells import escape_formula
from routelings.datasets.labels import label_cells
from routelings.datasets.table import Table


class DelimitedEditor:
    """`segments` concatenate to the file's text. `get_segment_index` locates the record of a row."""

    def __init__(self, text: str, table: Table, column_index: int, new_column_name: str | None) -> None:
        """With `new_column_name`, add the column at `column_index` to the header and to every row."""
        self._delimiter = table.grid.delimiter
        self._column_index = column_index
        self._cell_pattern = re.compile(rf' *"(?:[^"]++|"")*+"|[^{re.escape(self._delimiter)}]*')
        self._unquoted_indices: set[int] = set()
        self.segments = io.StringIO(text, newline="").readlines()
        rows = table.grid.rows
        end_indices = [*(row.line - 1 for row in rows[1:]), len(self.segments)]
        for row, end_index in zip(rows, end_indices, strict=True):
            index = row.line - 1
            if row.line < table.header.line or not row.cells:
                continue
            if self.segments[index].rstrip("\r\n").split(self._delimiter) == row.cells:
                self._unquoted_indices.add(index)  # a quote in it is an ordinary character
            else:  # join a record's lines in its first segment, so that segment indices remain line numbers
                record = "".join(self.segments[index:end_index])
                self.segments[index:end_index] = [record, *[""] * (end_index - index - 1)]
            if new_column_name and self.segments[index].strip(" \r\n"):
                is_header = row.cells == table.header.cells  # concatenated exports repeat it
                self.segments[index] = self._replace_cell(index, new_column_name if is_header else "")

    def get_segment_index(self, line: int) -> int:
        return line - 1

    def format_record(self, segment_index: int, labels: Sequence[str], other_cells: Collection[str]) -> str:
        """Return the segment with `labels` in its label cell, in a column that also contains `other_cells`."""
        return self._replace_cell(segment_index, label_cells([tuple(labels)], other_cells)[tuple(labels)])

    def _replace_cell(self, segment_index: int, value: str) -> str:
        segment = self.segments[segment_index]
        record = segment.rstrip("\r\n")
        is_unquoted = segment_index in self._unquoted_indices and (self._delimiter == "\t" or '"' not in record)
        cells = record.split(self._delimiter) if is_unquoted else self._split_record(record)
        quoted_flags = [not is_unquoted and cell.lstrip(" ").startswith('"') for cell in cells]
        uses_quotes = all(quoted_flags) and len(cells) > 1
        if self._column_index < len(cells):
            uses_quotes = quoted_flags[self._column_index]
        value = escape_formula(value)
        # Many TSV files have no quoting, so a quote inside a TSV cell is left as it is.
        has_special_quote = value.startswith('"') if self._delimiter == "\t" else '"' in value
        if uses_quotes or has_special_quote or self._delimiter in value:
            value = '"' + value.replace('"', '""') + '"'
        cells += [""] * (self._column_index + 1 - len(cells))
        cells[self._column_index] = value
        return self._delimiter.join(cells) + segment[len(record) :]

    def _split_record(self, record: str) -> list[str]:
        """Return the cells of `record` with their quotes and padding."""
        cells = []
        offset = 0
        while offset <= len(record):
            match = self._cell_pattern.match(record, offset)
            assert match  # the pattern matches the empty string
            cells.append(match[0])
            offset = match.end() + 1
        return cells
