"""The texts of a file that are worth labelling, and the jobs that cluster and rank them."""

import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from math import isqrt
from pathlib import Path
from typing import Any

from routelings.classifier.language import is_english_dataset
from routelings.datasets.label_file import LabelFile, RowKey
from routelings.lab.labeling.jobs import ClusterTextsJob, Ranking, RankTextsJob
from routelings.models.local.catalog import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from routelings.models.settings import Settings
from routelings.runner.jobs import Job

MAX_SAMPLE_SIZE = 8000  # bounds the time to embed a large file, and the size of the similarity matrix
MAX_DEFAULT_CLUSTER_COUNT = 12

_LANGUAGE_SAMPLE_SIZE = 500


@dataclass(frozen=True, kw_only=True)
class LabelingContext:
    root: Path
    settings: Settings
    run_job: Callable[[Job[Any]], Any]  # blocks; a session also calls it from a background thread
    encoder_name: str | None = None  # None: chosen by the language of the rows


class RowPool:
    """A snapshot of a file's rows in a fixed pseudo-random order, so that a prefix is a stable random sample."""

    def __init__(self, file: LabelFile) -> None:
        self._file = file
        self._keys = sorted(file.rows, key=lambda key: (key.occurrence, zlib.crc32(key.text.encode())))
        self._load_count = file.load_count
        is_english = is_english_dataset(key.text for key in self._keys[:_LANGUAGE_SAMPLE_SIZE])
        self._encoder_name = ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER

    def is_outdated(self) -> bool:
        """Return whether the file was reloaded after this snapshot."""
        return self._load_count != self._file.load_count

    def list_unlabelled_rows(self, excluded_texts: Collection[str] = ()) -> list[RowKey]:
        """Repeats of a text come last: they teach a classifier nothing new."""
        rows = self._file.rows
        labelled_texts = {key.text for key, row in rows.items() if row.labels}
        keys = [key for key in self._keys if key in rows and not rows[key].labels and key.text not in excluded_texts]
        return sorted(keys, key=lambda key: key.text in labelled_texts)

    def build_cluster_job(self, context: LabelingContext, cluster_count: int | None) -> ClusterTextsJob:
        texts = [key.text for key in self.list_unlabelled_rows() if not key.occurrence][:MAX_SAMPLE_SIZE]
        if cluster_count is None:
            cluster_count = min(max(2, isqrt(len(texts) // 2)), MAX_DEFAULT_CLUSTER_COUNT)
        return ClusterTextsJob(
            root=context.root,
            settings=context.settings,
            texts=texts,
            cluster_count=cluster_count,
            encoder_name=context.encoder_name or self._encoder_name,
        )

    def build_rank_job(
        self, context: LabelingContext, row_count: int, excluded_texts: Collection[str] = ()
    ) -> RankTextsJob:
        rows = self._file.rows
        labels_by_text = {key.text: rows[key].labels for key in self._keys if key in rows and rows[key].labels}
        texts = [
            key.text
            for key in self.list_unlabelled_rows(excluded_texts)
            if not key.occurrence and key.text not in labels_by_text
        ]
        return RankTextsJob(
            root=context.root,
            settings=context.settings,
            unlabelled_texts=texts[:MAX_SAMPLE_SIZE],
            labels_by_text=dict(list(labels_by_text.items())[:MAX_SAMPLE_SIZE]),
            row_count=row_count,
            encoder_name=context.encoder_name or self._encoder_name,
        )


def select_next_rows(file: LabelFile, context: LabelingContext, row_count: int) -> list[RowKey]:
    """Return up to `row_count` unlabelled rows, most informative first."""
    pool = RowPool(file)
    job = pool.build_rank_job(context, row_count)
    ranking: Ranking = context.run_job(job) if job.unlabelled_texts else {}
    return list(dict.fromkeys([*(RowKey(text, 0) for text in ranking), *pool.list_unlabelled_rows()]))[:row_count]
