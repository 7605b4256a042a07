"""The worker jobs of a labelling session."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from routelings.runner.events import JobEvent
from routelings.runner.jobs import Job


@dataclass(frozen=True, kw_only=True)
class Cluster:
    row_share: float
    key_terms: Sequence[str]
    typical_texts: Sequence[str]  # the most typical first


@dataclass(frozen=True, kw_only=True)
class ClusterTextsJob(Job[list[Cluster]]):
    """Cluster distinct `texts`. The largest cluster is first."""

    handler = "routelings.lab.labeling.handlers:cluster_texts"
    traced = False

    texts: Sequence[str]
    cluster_count: int
    encoder_name: str


type Ranking = Mapping[str, Sequence[str]]
"""The texts to label, most informative first, each with its likeliest routes."""


@dataclass(frozen=True, kw_only=True)
class RankTextsJob(Job[Ranking]):
    """Choose `row_count` of the distinct `unlabelled_texts`."""

    handler = "routelings.lab.labeling.handlers:rank_texts"
    traced = False

    unlabelled_texts: Sequence[str]
    labels_by_text: Mapping[str, Sequence[str]]
    row_count: int
    encoder_name: str


@dataclass(frozen=True)
class EmbeddingProgress(JobEvent):
    done_count: int
    total_count: int
