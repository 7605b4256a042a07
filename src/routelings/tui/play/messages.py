"""Messages that the playground's lazily imported panes post to its screen."""

from routelings.lab.playground.playground import PlaygroundTurn
from textual.message import Message


class TurnUpdated(Message):
    """A submitted ticket was routed, or its run ended."""

    def __init__(self, turn: PlaygroundTurn, *, has_ended: bool) -> None:
        super().__init__()
        self.turn = turn
        self.has_ended = has_ended
