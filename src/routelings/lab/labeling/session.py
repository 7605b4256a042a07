"""The state of a labelling session: the current row, the routes, undo, and ranking in the background."""

from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from itertools import chain
from threading import Thread
from typing import NamedTuple

from routelings.core.errors import SetupError
from routelings.core.text import format_count
from routelings.datasets.cells import normalize_line, quote_cell
from routelings.datasets.label_file import LabelFile, RowConflictError, RowKey
from routelings.datasets.labels import label_key
from routelings.lab.labeling.jobs import Cluster, Ranking, RankTextsJob
from routelings.lab.labeling.pool import LabelingContext, RowPool

SHORTCUT_COUNT = 10

_RANKING_SIZE = 50
_ANSWERS_PER_RANKING = 10


class Answer(NamedTuple):
    key: RowKey
    labels: tuple[str, ...]  # empty if the row was skipped


class LabelingSession:
    """Only `find_clusters` and `wait_for_ranking` wait for the worker. Use a session from one thread at a time."""

    def __init__(self, file: LabelFile, context: LabelingContext) -> None:
        self.file = file
        self.history: list[Answer] = []
        self.current_row: RowKey | None = None  # None once no row is left
        self.ranking_error: BaseException | None = None  # of the last background ranking; rows are then random
        self._context = context
        self._pool = RowPool(file)
        self._routes = sorted(self.count_labels(), key=str.casefold)
        self._ranking: Ranking = {}
        self._suggestions: dict[str, Sequence[str]] = {}
        self._pending_ranking: Future[Ranking] | None = None
        self._unranked_answer_count = 0
        self._is_ranking_started = False
        self._select_current_row()

    @property
    def routes(self) -> Sequence[str]:
        """The routes in the file at the start, then those added since."""
        return self._routes

    def count_labels(self) -> Counter[str]:
        return Counter(label for row in self.file.rows.values() for label in row.labels)

    def count_labelled_rows(self) -> int:
        return sum(bool(row.labels) for row in self.file.rows.values())

    def find_clusters(self, cluster_count: int | None = None) -> list[Cluster]:
        """Cluster the unlabelled rows. By default `cluster_count` grows with the row count."""
        job = self._pool.build_cluster_job(self._context, cluster_count)
        clusters: list[Cluster] = self._context.run_job(job) if job.texts else []
        return clusters

    def name_cluster(self, cluster: Cluster, names: str) -> None:
        """Label the most typical row of `cluster`, which also saves the route in the file."""
        self._save_answer(RowKey(cluster.typical_texts[0], 0), self.parse_routes(names))

    def wait_for_ranking(self) -> None:
        """Rank the rows and select the first. Later rankings run in the background."""
        self._is_ranking_started = True
        self._start_ranking()
        if self._pending_ranking:
            self._pending_ranking.result()
        self._select_current_row()

    def get_shortcut_routes(self) -> list[str]:
        """Return all routes in a fixed order, or with more than `SHORTCUT_COUNT`, the current row's likeliest."""
        if len(self._routes) <= SHORTCUT_COUNT:
            return list(self._routes)
        suggested = self._suggestions.get(self.current_row.text, ()) if self.current_row else ()
        recent = (label for answer in reversed(self.history) for label in answer.labels)
        known_routes = set(self._routes)
        routes = dict.fromkeys(route for route in chain(suggested, recent, self._routes) if route in known_routes)
        return list(routes)[:SHORTCUT_COUNT]

    def search_routes(self, query: str) -> list[str]:
        """Return the routes that contain every word of `query`: an equal one first, then those that start with it."""
        words = [label_key(word) for word in query.split()]
        routes = dict.fromkeys([*self.get_shortcut_routes(), *self._routes])
        matches = [route for route in routes if all(word in label_key(route) for word in words)]
        key = label_key(query)
        return sorted(matches, key=lambda route: (label_key(route) != key, not label_key(route).startswith(key)))

    def parse_routes(self, names: str) -> tuple[str, ...]:
        """Split typed `names` at "|". A name that differs from a route only in case or spacing is that route."""
        routes_by_key = {label_key(route): route for route in self._routes}
        parts = filter(None, map(normalize_line, names.split("|")))
        routes = tuple(dict.fromkeys(routes_by_key.setdefault(label_key(part), part) for part in parts))
        if not routes:
            raise SetupError(f"{quote_cell(names)} is not a route name.", "Type a name, such as billing.")
        return routes

    def label_row(self, routes: Sequence[str]) -> None:
        """Save `routes` for the current row, and select the next. After a `SetupError`, nothing was saved."""
        assert self.current_row
        self._save_answer(self.current_row, tuple(routes))

    def skip_row(self) -> None:
        """Select the next row. This session does not return to the current one."""
        assert self.current_row
        self.history.append(Answer(self.current_row, ()))
        self._advance()

    def undo_answer(self) -> Answer | None:
        """Revert the last label or skip, and make its row the current one. Return None if there is none."""
        if not self.history:
            return None
        answer = self.history[-1]
        if answer.labels:
            try:
                self.file.write_labels(answer.key, (), expected_labels=answer.labels)
            except RowConflictError:
                self.history.pop()
                raise
        self.history.pop()
        label_counts = self.count_labels()
        while self._routes and self._routes[-1] in answer.labels and not label_counts[self._routes[-1]]:
            self._routes.pop()  # a misspelled new route
        if answer.key in self.file.rows:
            self.current_row = answer.key
        return answer

    def check_for_outside_edit(self) -> str | None:
        """Reload the file if another program has changed it, and return a notice."""
        self.file.reload_if_changed()
        if not self._pool.is_outdated():
            return None
        rows = self.file.rows
        self._pool = RowPool(self.file)
        self._add_routes(self.count_labels())
        if self.current_row not in rows or rows[self.current_row].labels:
            self._select_current_row()
        notice = f"Another program changed {self.file.path}. Its edit was kept."
        if cleared_count := sum(bool(labels) and key in rows and not rows[key].labels for key, labels in self.history):
            notice += f" It cleared {format_count(cleared_count, 'label')} from this session."
        return notice

    def _save_answer(self, key: RowKey, routes: tuple[str, ...]) -> None:
        try:
            self.file.write_labels(key, routes)
        except RowConflictError:
            self._select_current_row()
            raise
        self.history.append(Answer(key, routes))
        if self._add_routes(routes):
            self._unranked_answer_count = _ANSWERS_PER_RANKING  # so that the new route is suggested soon
        self._advance()

    def _add_routes(self, routes: Iterable[str]) -> bool:
        new_routes = [route for route in routes if route not in self._routes]
        self._routes += new_routes
        return bool(new_routes)

    def _advance(self) -> None:
        self._unranked_answer_count += 1
        self._select_current_row()
        if self._is_ranking_started and self._unranked_answer_count >= _ANSWERS_PER_RANKING:
            self._start_ranking()

    def _get_skipped_texts(self) -> set[str]:
        return {answer.key.text for answer in self.history if not answer.labels}

    def _select_current_row(self) -> None:
        """Take the best remaining row of the newest finished ranking, or else a random row."""
        if self._pending_ranking and self._pending_ranking.done():
            finished_ranking = self._pending_ranking
            self._pending_ranking = None
            self.ranking_error = finished_ranking.exception()
            if not self.ranking_error:
                self._ranking = finished_ranking.result()
                self._suggestions |= self._ranking
        rows = self.file.rows
        skipped_texts = self._get_skipped_texts()
        ranked_keys = (RowKey(text, 0) for text in self._ranking if text not in skipped_texts)
        self.current_row = next((key for key in ranked_keys if key in rows and not rows[key].labels), None)
        if self.current_row is None:
            self.current_row = next(iter(self._pool.list_unlabelled_rows(skipped_texts)), None)

    def _start_ranking(self) -> None:
        if self._pending_ranking:
            return
        job = self._pool.build_rank_job(self._context, _RANKING_SIZE, self._get_skipped_texts())
        if job.unlabelled_texts:
            self._unranked_answer_count = 0
            self._pending_ranking = Future()
            # A daemon thread, so that quitting does not wait for it.
            Thread(target=self._run_ranking, args=(job, self._pending_ranking), name="ranking", daemon=True).start()

    def _run_ranking(self, job: RankTextsJob, future: Future[Ranking]) -> None:
        try:
            future.set_result(self._context.run_job(job))
        except Exception as error:
            future.set_exception(error)
