"""Arguments shared by several commands."""

from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress


def parse_fraction(text: str) -> float:
    with suppress(ValueError):
        fraction = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 <= fraction <= 1:
            return round(fraction, 12)
    raise ArgumentTypeError(f"{text} is not a fraction between 0 and 1, such as 0.9 or 90%")


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead")


def add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="SPEC", help="overrides ROUTELINGS_MODEL")
    parser.add_argument("--small-model", metavar="SPEC", help="overrides ROUTELINGS_SMALL_MODEL")


def add_challenge_argument(parser: ArgumentParser) -> None:
    parser.add_argument("challenge", nargs="?", help="such as p2 (default: the one you last worked on)")


def add_finish_option(parser: ArgumentParser) -> None:
    parser.add_argument("--finish", action="store_true", help="the challenge's reference instead of your file")


def add_column_options(parser: ArgumentParser) -> None:
    parser.add_argument("--text", action="append", metavar="COLUMN", help="the text column; repeat it to join several")
    parser.add_argument("--label", metavar="COLUMN", help="the label column")
    parser.add_argument("--sheet", metavar="NAME", help="the workbook's sheet")
