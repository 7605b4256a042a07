"""Time `read_cases` against the csv module, and its growth with the row count."""

import csv
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from routelings.datasets.cases import Case, read_cases
from routelings.datasets.export import export_cases

from benchmarks.figures import Measurement, print_report

ROW_COUNTS = (20_000, 200_000)


def _time_reader(read_file: Callable[[Path], object], path: Path) -> float:
    started = time.process_time()
    read_file(path)
    return time.process_time() - started


def _read_with_csv_module(path: Path) -> object:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def run_benchmark() -> Iterable[Measurement]:
    text = 'Ticket {0}: I was charged twice, and the "Billing" page\nshows only one invoice for order {0}.'
    with tempfile.TemporaryDirectory() as directory:
        for suffix in (".csv", ".jsonl"):
            path = Path(directory, f"cases{suffix}")
            seconds = []
            for row_count in ROW_COUNTS:
                export_cases(path, (Case(text=text.format(n), labels=(f"route_{n % 150}",)) for n in range(row_count)))
                seconds.append(_time_reader(read_cases, path))
            growth = seconds[1] / seconds[0]
            comparison = (
                f", {seconds[1] / _time_reader(_read_with_csv_module, path):.1f}x csv.DictReader"
                if suffix == ".csv"
                else ""
            )
            yield Measurement(f"reading {ROW_COUNTS[1]:,} rows of {suffix}", f"{seconds[1]:.1f} s{comparison}")
            yield Measurement(f"time for 10 times the rows of {suffix}", f"{growth:.1f}x", "15x or less", growth <= 15)


if __name__ == "__main__":
    print_report(run_benchmark())
