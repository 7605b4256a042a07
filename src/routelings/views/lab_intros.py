"""The introduction that each Lab page shows before its first run."""

from collections.abc import Mapping
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.constrain import Constrain
from rich.padding import Padding
from rich.table import Table
from rich.text import Text
from routelings.views.formatting import render_inline_code


class PageIntro(NamedTuple):
    heading: str
    description: str
    keys: Mapping[str, str]


EVAL_INTRO = PageIntro(
    "How often is your router right, and what should you change?",
    "Eval sends labelled cases through a router and stops each one at its route, so no specialist runs. You get its "
    "accuracy, a confusion matrix, every misroute with its reasoning, and recommendations. Edit the router and run "
    "again to see fixes and regressions.",
    {
        "Ctrl+R": "run it: free on the built-in models, and a paid one asks first",
        "Ctrl+O": "another router: a challenge, yours or the reference, or a file",
        "D": "other data: CSV, TSV, JSON, JSON Lines or xlsx",
    },
)
BENCH_INTRO = PageIntro(
    "Is routing worth its cost?",
    "Bench answers the same tickets in several ways, and compares quality, calls, tokens, time and cost. To start "
    "with, it takes the support desk as one generalist, with routing, and with a small classifier. It writes every "
    "answer, so on the built-in chat model it takes a few minutes.",
    {
        "Ctrl+R": "run it: free on the built-in models, and a paid one asks first",
        "Ctrl+O": "another router: it compares the handlers in a file's VARIANTS",
        "S": "fewer tickets, or more",
    },
)
NEW_ROUTER_INTRO = PageIntro(
    "Build a router for your own tickets",
    "Give it an export with a text and a label in each row. It writes a short Python file with a route for each "
    "label, and trains a classifier on your rows. This is free, and your data stays on this machine.",
    {"D": "choose the file: CSV, TSV, JSON, JSON Lines or xlsx"},
)
LOG_INTRO = PageIntro(
    "No decisions yet",
    "Each ticket that you send in Play, and each query that you run in Learn or with `make p2`, is listed here with "
    "its route and the reasoning.",
    {"F3": "send a ticket in Play"},
)
NEXT_STEP_KEYS = {
    "E": "evaluate it on the remaining rows",
    "P": "try it in the playground",
    "F6": "write its descriptions and policies in your editor",
}


def render_key_help(keys: Mapping[str, str]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold blue", no_wrap=True)
    for key, purpose in keys.items():
        grid.add_row(key, Text(purpose))
    return grid


def render_intro(intro: PageIntro) -> RenderableType:
    text = Group(
        Text(intro.heading, "bold"), "", render_inline_code(intro.description), "", render_key_help(intro.keys)
    )
    return Padding(Constrain(text, 84), 1)
