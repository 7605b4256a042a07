"""A measurement, and the Markdown table that reports measurements."""

from collections.abc import Iterable
from typing import NamedTuple


class Measurement(NamedTuple):
    name: str
    value: str
    target: str = ""
    met: bool | None = None


def print_report(measurements: Iterable[Measurement]) -> None:
    print("| what | measured | target | met |\n|---|---|---|---|")
    for measurement in measurements:
        met = {True: "yes", False: "**no**", None: ""}[measurement.met]
        print(f"| {measurement.name} | {measurement.value} | {measurement.target} | {met} |", flush=True)
