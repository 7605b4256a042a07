"""Keep the router's outline, the ticket's preview and the earlier tickets' routes current, with no paid request."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from routelings.lab.playground.edits import TICKET_PLACEHOLDER
from routelings.lab.playground.jobs import QueryResult
from routelings.lab.playground.playground import Playground, PlaygroundTurn
from routelings.models.settings import Settings
from routelings.runner.events import ErrorReport
from routelings.runner.jobs import JobFailedError
from routelings.tui.shell.mode_screen import TypedAppMixin
from textual.worker import Worker

_MAX_TURNS_PER_JOB = 8  # bounds the time that a keystroke waits for its preview
_PREVIEW_TIMEOUT_SECONDS = 2.0


class Previewer:
    """Runs one job at a time. Requests made meanwhile are merged into the next job, so keystrokes never queue."""

    def __init__(
        self,
        owner: TypedAppMixin,
        playground: Playground,
        get_settings: Callable[[], Settings],
        on_update: Callable[[bool], None],
        text: str = "",
    ) -> None:
        """`owner` runs the workers. `on_update` receives whether the router file was reloaded."""
        self._owner = owner
        self._app = owner.app
        self._playground = playground
        self._get_settings = get_settings
        self._on_update = on_update
        self.is_loaded = False
        self.reload_finished = asyncio.Event()  # also set if the reload failed
        self.problem: ErrorReport | None = None  # why the file cannot be previewed for any text
        self.preview: QueryResult | None = None
        self.previewed_text = ""  # the input of `preview`, which can lag behind the ticket
        self._text = text
        self._outline_is_stale = False
        self._preview_is_stale = False
        self._reload_is_pending = False
        self._stale_turns: list[PlaygroundTurn] = []
        self._worker: Worker[None] | None = None
        self._deadline = math.inf

    @property
    def is_running(self) -> bool:
        return self._worker is not None and self._worker.is_running

    @property
    def has_timed_out(self) -> bool:
        """Only a job that previews the ticket alone has a deadline: loading a file or a long prompt can be slow."""
        return self.is_running and time.monotonic() > self._deadline

    def cancel_obsolete_job(self) -> None:
        """Cancel a job that has timed out, if the ticket or the prompt has changed since it started."""
        if self.has_timed_out and (self._preview_is_stale or self._outline_is_stale or not self._text):
            self.cancel_job()
            self._start_worker()

    def preview_text(self, text: str) -> None:
        self._text = text
        self._preview_is_stale = bool(text)
        if not text:
            self.preview = None
            self.previewed_text = ""
        if not self.problem:
            self._start_worker()

    def reroute_turns(self, turns: list[PlaygroundTurn]) -> None:
        self._stale_turns = list(dict.fromkeys(turns + self._stale_turns))
        self._start_worker()

    def invalidate_results(self, *, reload: bool = False, include_earlier: bool = True) -> None:
        """Call this after a change to the prompt, the options, the file or the models."""
        self._outline_is_stale = True
        self._preview_is_stale = bool(self._text)
        if reload:
            self._reload_is_pending = True
            self.reload_finished.clear()
        self.reroute_turns(self._playground.turns[::-1] if include_earlier else [])

    def cancel_job(self) -> None:
        if self._worker:
            self._worker.cancel()
            self._worker = None

    def _start_worker(self) -> None:
        # With no pending request, the eager task has finished by the time `run_worker` returns.
        if not self.is_running:
            self._worker = self._owner.run_worker(self._process_pending_requests)

    async def _process_pending_requests(self) -> None:
        while self._outline_is_stale or self._preview_is_stale or self._stale_turns:
            is_reload = self._reload_is_pending
            self._reload_is_pending = False
            try:
                await self._run_next_job()
            except JobFailedError as failure:
                self.problem = failure.problem
                if not self._outline_is_stale:
                    self._preview_is_stale = False
                    self._stale_turns = []
            self._on_update(is_reload)
            if is_reload and not self._reload_is_pending:
                self.reload_finished.set()

    async def _run_next_job(self) -> None:
        playground = self._playground
        needs_outline = self._outline_is_stale
        text = self._text if self._preview_is_stale else ""
        turn_count = _MAX_TURNS_PER_JOB if needs_outline or not text else 0
        turns = self._stale_turns[:turn_count]
        self._stale_turns = self._stale_turns[turn_count:]
        self._outline_is_stale = False
        self._preview_is_stale = False
        self._deadline = math.inf if needs_outline or turns else time.monotonic() + _PREVIEW_TIMEOUT_SECONDS

        queries = [playground.build_query(TICKET_PLACEHOLDER)] if needs_outline else []
        if text:
            queries.append(playground.build_query(text))
        queries += [turn.query for turn in turns]
        result = await self._app.run_job(
            playground.build_job(self._get_settings(), queries, "preview"), interactive=True
        )
        if needs_outline:
            playground.info = result.info  # valid even if the queries failed
        if (problem := result.query_results[-1].record.problem) and problem.kind != "error":
            raise JobFailedError(problem)

        query_results = iter(result.query_results)
        if needs_outline:
            playground.apply_outline(result, next(query_results))
            if not self.is_loaded:
                self._owner.run_worker(self._warm_up_batch_worker)  # type: ignore[arg-type]
            self.is_loaded = True
            self.problem = None
        if text:
            query_result = next(query_results)
            playground.merge_query_result(query_result)
            if self._text:
                self.preview = query_result
                self.previewed_text = text
        for turn, query_result in zip(turns, query_results, strict=True):
            playground.apply_reroute(turn, query_result)

    async def _warm_up_batch_worker(self) -> None:
        """Embed the prompt's examples in the batch worker, before the first ticket is sent."""
        job = self._playground.build_job(
            self._get_settings(), [self._playground.build_query(TICKET_PLACEHOLDER)], "preview"
        )
        with suppress(JobFailedError):
            await self._app.run_job(job)
