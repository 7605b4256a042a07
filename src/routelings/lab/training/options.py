"""The options, progress updates and errors of training."""

from collections.abc import Iterable
from dataclasses import dataclass

from routelings.core.errors import SetupError
from routelings.datasets.labels import label_key

# In order of precedence.
_OUT_OF_SCOPE_KEYS = (
    *("outofscope", "oos", "outofdomain", "ood", "offtopic", "nonodesdetected", "nointent", "nomatch"),
    *("noneoftheabove", "nlufallback", "fallback", "unrelated", "irrelevant", "none", "unknown", "other", "others"),
)


class TrainingDataError(SetupError):
    """The cases cannot train a classifier."""


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    target_precision: float | None = None  # None: the highest standard level that most rows reach
    encoder_name: str | None = None  # None: by the language of the rows and by cross-validation
    out_of_scope_label: str | None = None  # None: recognize it by its name

    def __post_init__(self) -> None:
        if self.target_precision is not None and not 0 < self.target_precision <= 1:
            raise SetupError(f"The target precision must be above 0 and at most 1, not {self.target_precision:g}.")


@dataclass(frozen=True)
class TrainingProgress:
    stage: str  # "Embedding" or "Fitting"; both repeat for each candidate encoder
    done_count: int
    total_count: int


def find_out_of_scope_label(labels: Iterable[str]) -> str | None:
    """Return the label whose name says that a row belongs to no route."""
    labels_by_key = {label_key(label): label for label in labels}
    return next((labels_by_key[key] for key in _OUT_OF_SCOPE_KEYS if key in labels_by_key), None)
