"""Select every label that applies to a query."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from routelings.classifier.encoder import Vectors
from routelings.models.matcher.clauses import is_follow_up, is_request, split_clauses
from routelings.models.matcher.passages import embed_message
from routelings.models.matcher.query import prepare_query
from routelings.models.matcher.scoring import LabelScorer
from routelings.models.matcher.single_label import LabelChoice, PreviousTurn, choose_query_label, quote_text

_MAX_SHORT_MESSAGE_CLAUSES = 4
_MAX_COUNTED_CLAUSES = 24
_MIN_LONG_MESSAGE_CLAUSE_WORDS = 4
_MIN_SIMILARITY = 0.25
_MIN_SEPARATE_SIMILARITY = 0.17
_CLAUSE_COUNT_WEIGHT = 0.14
_MIN_MARGIN = 0.1
_MIN_STANDALONE_MARGIN = 0.06
_NEW_TOPIC = re.compile(
    r"\b(?:also|separate(?:ly)?|another (?:thing|question|issue|matter)|second(?:ly|,|:)|by the way|btw|unrelated"
    r"|while I(?:['’]m| have| am)|on top of that|in addition|one more thing|p\.?s)(?!\w)",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class _ScoredClause:
    text: str
    scores: Vectors
    min_margin: float
    """The margin by which its best label must exceed the labels already selected."""


def choose_labels(
    scorer: LabelScorer, message: str, previous: PreviousTurn | None = None, *, optional: bool = False
) -> LabelChoice:
    """Return the best label for `message`, then each other label that one of its clauses matches by a margin."""
    query = prepare_query(scorer, message)
    primary = choose_query_label(scorer, query, previous, optional=optional)
    if not primary.labels or query.is_noise:
        return primary
    chosen_indexes = [scorer.labels.index(primary.labels[0])]
    extra_reasons = []
    for clause in sorted(_score_clauses(scorer, query.text), key=lambda clause: -clause.scores.max()):
        best_index = int(clause.scores.argmax())
        if clause.scores[best_index] - clause.scores[chosen_indexes].max() >= clause.min_margin:
            chosen_indexes.append(best_index)
            extra_reasons.append(
                f"{scorer.labels[best_index]} for {quote_text(clause.text)} ({clause.scores[best_index]:.2f})"
            )
    if not extra_reasons:
        return primary
    evidence = "; also ".join([primary.evidence, *extra_reasons])
    return replace(primary, labels=[scorer.labels[index] for index in chosen_indexes], evidence=evidence, runner_up="")


def _score_clauses(scorer: LabelScorer, text: str) -> Iterator[_ScoredClause]:
    parts = split_clauses(text)
    clause_count = min(len(parts), _MAX_COUNTED_CLAUSES)
    if len(parts) > _MAX_COUNTED_CLAUSES:
        parts = [part for part in dict.fromkeys(parts) if len(part.split()) >= _MIN_LONG_MESSAGE_CLAUSE_WORDS]
    single_line = " ".join(text.split())
    new_topic_text = " ".join(
        single_line[max(match.start() - 60, 0) : match.end() + 200] for match in _NEW_TOPIC.finditer(single_line)
    )
    is_list_of_requests = clause_count <= _MAX_SHORT_MESSAGE_CLAUSES or sum(map(is_request, parts)) >= 0.8 * len(parts)
    for part in parts if len(parts) > 1 else []:
        vector = embed_message(scorer, part)
        scores = scorer.compute_similarities(vector)
        is_standalone = is_list_of_requests and is_request(part) and not is_follow_up(part)
        if is_standalone:
            scores = scorer.apply_threshold(scores, vector, part)
        # False positives increase with the clause count, so the minimum similarity increases with it too.
        is_separate = is_standalone or part[:40] in new_topic_text
        if scores.max() >= (
            _MIN_SEPARATE_SIMILARITY
            if is_separate
            else _MIN_SIMILARITY + _CLAUSE_COUNT_WEIGHT * math.log2(clause_count / 2)
        ):
            yield _ScoredClause(
                text=part, scores=scores, min_margin=_MIN_STANDALONE_MARGIN if is_standalone else _MIN_MARGIN
            )
