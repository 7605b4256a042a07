"""The worker-side handlers of `ClusterTextsJob` and `RankTextsJob`."""

import asyncio
from collections.abc import Sequence

import numpy as np
from routelings.classifier.encoder import Vectors
from routelings.lab.labeling.clustering import cluster_vectors, extract_key_terms
from routelings.lab.labeling.jobs import Cluster, ClusterTextsJob, EmbeddingProgress, Ranking, RankTextsJob
from routelings.lab.labeling.selection import fit_classifier, select_rows
from routelings.lab.training.embedding_cache import embed_texts
from routelings.runner.events import EventHandler
from threadpoolctl import threadpool_limits

_TYPICAL_TEXT_COUNT = 4
_CENTRAL_TEXT_COUNT = 12
_SUGGESTION_COUNT = 10


async def cluster_texts(job: ClusterTextsJob, emit: EventHandler) -> list[Cluster]:
    return await asyncio.to_thread(build_clusters, job, await _embed_with_progress(job.texts, job.encoder_name, emit))


async def rank_texts(job: RankTextsJob, emit: EventHandler) -> Ranking:
    vectors = await _embed_with_progress([*job.unlabelled_texts, *job.labels_by_text], job.encoder_name, emit)
    return await asyncio.to_thread(build_ranking, job, vectors)


async def _embed_with_progress(texts: Sequence[str], encoder_name: str, emit: EventHandler) -> Vectors:
    def report_progress(done_count: int, total_count: int) -> None:
        emit(EmbeddingProgress(done_count, total_count))

    return await asyncio.to_thread(embed_texts, texts, encoder_name, on_progress=report_progress)


def build_clusters(job: ClusterTextsJob, vectors: Vectors) -> list[Cluster]:
    with threadpool_limits(1):
        clusters = cluster_vectors(vectors, job.cluster_count)
    return [
        Cluster(
            row_share=len(indices) / len(job.texts),
            key_terms=key_terms,
            typical_texts=_select_typical_texts(
                [job.texts[index] for index in indices[:_CENTRAL_TEXT_COUNT]], key_terms
            ),
        )
        for indices, key_terms in zip(clusters, extract_key_terms(job.texts, clusters), strict=True)
    ]


def _select_typical_texts(central_texts: Sequence[str], key_terms: Sequence[str]) -> list[str]:
    """Put a text with the top key term first: users name a cluster by its terms, and the name labels that text."""
    top_term = key_terms[0] if key_terms else ""
    first_text = next((text for text in central_texts if top_term in text.lower()), central_texts[0])
    return list(dict.fromkeys([first_text, *central_texts]))[:_TYPICAL_TEXT_COUNT]


def build_ranking(job: RankTextsJob, vectors: Vectors) -> Ranking:
    """`vectors` has the rows of `job.unlabelled_texts`, then those of `job.labels_by_text`."""
    labels = dict(enumerate(job.labels_by_text.values(), len(job.unlabelled_texts)))
    with threadpool_limits(1):  # the result is reproducible, and the other cores stay free for the front end
        classifier = fit_classifier(vectors, labels)
        indices = select_rows(vectors, labels, classifier, job.row_count)
    if classifier is None or not indices:
        return {job.unlabelled_texts[index]: () for index in indices}
    likeliest_classes = np.argsort(-classifier.predict_proba(vectors[indices]), axis=1)[:, :_SUGGESTION_COUNT]
    return {
        job.unlabelled_texts[index]: classifier.classes_[classes].tolist()
        for index, classes in zip(indices, likeliest_classes, strict=True)
    }
