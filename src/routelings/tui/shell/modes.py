"""The app's modes. Each has one screen and one function key."""

from typing import NamedTuple


class Mode(NamedTuple):
    name: str
    key: str
    description: str


LEARN = Mode("learn", "f2", "Work through the course")
PLAY = Mode("play", "f3", "Send your own tickets through a router")
LAB = Mode("lab", "f4", "Evaluate a router on labelled cases")
MODES = LEARN, PLAY, LAB
