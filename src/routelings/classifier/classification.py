"""The result of classifying one text."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, slots=True)
class Classification:
    routes: tuple[str, ...]  # most probable first; several only if the classifier is multi-label
    confidence: float  # the calibrated probability that `routes` is correct
    probabilities: dict[str, float]  # in descending order
    below_threshold: bool
    out_of_scope: bool  # whether `route` is the training data's out-of-scope label
    top_words: tuple[str, ...] = ()  # the words of the text that contributed most to `route`

    @property
    def route(self) -> str:
        return self.routes[0]
