"""One query of a batch."""

import hashlib
import json
from dataclasses import dataclass

HistoryTurn = tuple[str, str, str]


def compute_digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


@dataclass(frozen=True, kw_only=True, slots=True)
class BatchTask:
    key: str  # equal for tasks that have the same inputs
    text: str
    history: tuple[HistoryTurn, ...] = ()
    variant: str | None = None  # a name in the file's VARIANTS; None for its `handle`
