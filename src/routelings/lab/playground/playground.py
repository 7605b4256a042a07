"""The playground's state for one router: its routes, options, prompt parts and turns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from routelings.course.workspace import RouterTarget, Workspace
from routelings.lab.playground.edits import (
    TICKET_PLACEHOLDER,
    EditsByPart,
    EditStore,
    PromptEdit,
    apply_edits,
    find_conflicting_edits,
)
from routelings.lab.playground.jobs import PlaygroundJob, PlaygroundQuery, PlaygroundResult, QueryResult
from routelings.models.settings import Settings
from routelings.runner.events import CaseId, ClassificationDetails, ErrorReport, JobEvent, RouterInfo
from routelings.runner.jobs import MATCHER_ONLY, REFERENCE_SIDE, USER_SIDE, NetworkPolicy, StopAt
from routelings.runner.record import CaseRecord, JobTranscript

_MAX_TURN_COUNT = 200

RouteLabels = tuple[str, ...]  # empty if the router abstained


@dataclass(kw_only=True, eq=False)
class PlaygroundTurn:
    """One ticket in the playground's history."""

    query: PlaygroundQuery
    sides: tuple[str, ...] = ()  # empty if the ticket was routed but not answered
    events: list[JobEvent] = field(default_factory=list)
    transcript: JobTranscript = field(default_factory=JobTranscript)
    initial_labels: RouteLabels | None = None  # the route when it was sent; None until there is one
    current_labels: RouteLabels | None = None  # the route under the current prompt, file and models
    is_stale: bool = False  # updating `current_labels` needs a chat model or a paid model, so it runs on request
    has_edited_prompt: bool = False
    problem: ErrorReport | None = None  # the error that ended its job, such as a load failure
    is_cancelled: bool = False
    guess: str | None = None
    saved_labels: RouteLabels = ()

    @property
    def has_route_changed(self) -> bool:
        return (
            not self.is_stale
            and self.initial_labels is not None
            and set(self.initial_labels) != set(self.current_labels or ())
        )

    @property
    def has_failed(self) -> bool:
        return bool(self.problem or any(self.get_record(side).problem for side in self.sides))

    def mark_finished(self, problem: ErrorReport | None, *, is_cancelled: bool) -> None:
        self.problem = problem
        self.is_cancelled = is_cancelled
        record = self.transcript.cases.setdefault(CaseId(USER_SIDE, 0), self.get_record())
        if not record.done:
            record.done = True
            record.stopped = is_cancelled
            record.problem = problem

    def get_record(self, side: str = USER_SIDE) -> CaseRecord:
        return self.transcript.cases.get(CaseId(side, 0)) or CaseRecord(query=self.query.text)


class Playground:
    def __init__(self, workspace: Workspace, target: RouterTarget) -> None:
        self.workspace = workspace
        self.target = target
        self.runs_reference = False
        self.info = RouterInfo()
        self.routes: RouteLabels = ()
        self.classifiers: list[str] = []
        self.root_name = "ticket"  # the label of the route diagram's root node
        self.prompt_explanation = ClassificationDetails()  # the matcher's parse of the prompt
        self.prompt_parts: dict[str, str] = {}
        self.edits: dict[str, Sequence[PromptEdit]] = {}
        self.strategy: str | None = None
        self.profiles: list[str] = []
        self.conversation: list[PlaygroundTurn] | None = []  # None if history is disabled
        self.turns: list[PlaygroundTurn] = []

    @property
    def name(self) -> str:
        return self.workspace.format_path(self.target.path)

    @property
    def sides(self) -> tuple[str, ...]:
        return (USER_SIDE, REFERENCE_SIDE) if self.runs_reference else (USER_SIDE,)

    @property
    def collects_all_routes(self) -> bool:
        """False for a user's file, which stops at its first route because later code may have side effects."""
        return self.target.challenge is not None

    @property
    def is_edited(self) -> bool:
        return any(self.get_part_text(part) != text for part, text in self.prompt_parts.items() if part in self.edits)

    def build_query(self, text: str, side: str = USER_SIDE) -> PlaygroundQuery:
        """Build a query with the current options. Resending the last ticket replaces it in the history."""
        turns = self.conversation if self.conversation and text != TICKET_PLACEHOLDER else []
        if turns and turns[-1].query.text == text:
            turns = turns[:-1]
        records = [turn.get_record(side) for turn in turns]
        history = [record.to_history_turn() for record in records if record.routes or record.answer]
        options = {"strategy": self.strategy, "profiles": list(self.profiles)}
        return PlaygroundQuery(text, {"history": history} | {name: value for name, value in options.items() if value})

    def build_job(
        self,
        settings: Settings,
        queries: Sequence[PlaygroundQuery],
        mode: Literal["load", "preview", "route", "answer"],
    ) -> PlaygroundJob:
        """The mode "preview" routes on the matcher alone and without network access; "route" routes on any model."""
        route_stop = StopAt.ALL_ROUTES if self.collects_all_routes else StopAt.FIRST_ROUTE
        return PlaygroundJob(
            root=self.workspace.root,
            settings=settings,
            path=self.target.path,
            timeout_seconds=self.target.timeout_seconds,
            queries=tuple(queries),
            stop_at={"load": StopAt.LOADED, "answer": StopAt.ANSWER}.get(mode, route_stop),
            network_policy=NetworkPolicy.DENY if mode == "preview" else NetworkPolicy.ALLOW,
            model_override=MATCHER_ONLY if mode == "preview" else None,
            edits=dict(self.edits),
            is_reference=self.target.is_reference,
        )

    def start_turn(self, text: str, settings: Settings) -> tuple[PlaygroundTurn, list[PlaygroundJob]]:
        """Return the new turn and one job per side. Pass the jobs' events to `apply_events`."""
        turn = PlaygroundTurn(query=self.build_query(text), sides=self.sides, has_edited_prompt=self.is_edited)
        jobs = [self.build_job(settings, [turn.query], "answer")]
        if self.runs_reference and self.target.challenge:
            path = self.workspace.get_reference_path(self.target.challenge)
            queries = (self.build_query(text, REFERENCE_SIDE),)
            jobs.append(replace(jobs[0], path=path, queries=queries, side=REFERENCE_SIDE, edits={}, is_reference=True))
        if self.conversation is not None and self.info.accepts_history:
            if self.conversation and self.conversation[-1].query.text == text:
                self.conversation.pop()
            self.conversation.append(turn)
        self._add_turn(turn)
        return turn, jobs

    def add_unsent_turns(self, texts: Sequence[str]) -> list[PlaygroundTurn]:
        """Add a route-only turn, without history, for each new text. Return the added turns."""
        known_texts = {turn.query.text for turn in self.turns}
        keywords = self.build_query(TICKET_PLACEHOLDER).keywords
        added = [PlaygroundTurn(query=PlaygroundQuery(text, keywords)) for text in texts if text not in known_texts]
        for turn in reversed(added):
            self._add_turn(turn)
        return added

    def _add_turn(self, turn: PlaygroundTurn) -> None:
        turn.saved_labels = next((other.saved_labels for other in self.turns if other.query == turn.query), ())
        self.turns = [*(other for other in self.turns if other.query != turn.query), turn][-_MAX_TURN_COUNT:]

    def apply_events(self, turn: PlaygroundTurn, events: Sequence[JobEvent]) -> None:
        turn.events += events
        previous_route_count = len(turn.get_record().routes)
        for event in events:
            turn.transcript.apply_event(event)
        if len(turn.get_record().routes) > previous_route_count:
            turn.initial_labels = turn.current_labels = self.get_route_labels(turn.get_record())
            self._add_routes(turn.get_record())

    def get_route_labels(self, record: CaseRecord) -> RouteLabels | None:
        if not record.routes:
            return None
        return tuple(dict.fromkeys(record.all_labels)) if self.collects_all_routes else record.labels

    def apply_outline(self, job_result: PlaygroundResult, query_result: QueryResult) -> None:
        """Reset the router's metadata from `query_result`, the result for `TICKET_PLACEHOLDER`."""
        self.info = job_result.info
        self.strategy = self.strategy if self.strategy in self.info.strategies else job_result.default_strategy
        self.profiles = [name for name in self.profiles if name in self.info.profiles]
        first_route = query_result.record.routes[0] if query_result.record.routes else None
        options_are_routes = (
            not first_route or first_route.fallback or set(first_route.labels) <= set(query_result.options)
        )
        self.routes = query_result.options if query_result.options and options_are_routes else job_result.specialists
        self.prompt_explanation = (
            replace(first_route.classification, probabilities={}) if first_route else ClassificationDetails()
        )
        self.prompt_parts = {}
        self.classifiers = []
        self.root_name = query_result.classifiers[0] if query_result.options else "ticket"
        self.merge_query_result(query_result)
        if not query_result.options or not options_are_routes:
            for turn in self.turns:
                self._add_routes(turn.get_record())

    def merge_query_result(self, query_result: QueryResult) -> None:
        """Add the classifiers, prompt parts and routes that only some queries reach."""
        self.prompt_parts |= {
            part: text for part, text in query_result.prompt_parts.items() if part not in self.prompt_parts
        }
        self.classifiers = list(dict.fromkeys(self.classifiers + query_result.classifiers))
        self._add_routes(query_result.record)

    def apply_reroute(self, turn: PlaygroundTurn, query_result: QueryResult) -> None:
        is_route_unknown = (
            query_result.is_blocked or bool(query_result.record.problem)
        ) and not query_result.record.routes
        finished_without_route = (
            bool(turn.sides) and turn.initial_labels is None and not turn.is_cancelled and not turn.has_failed
        )
        turn.is_stale = is_route_unknown and not finished_without_route
        if not turn.is_stale:
            turn.current_labels = self.get_route_labels(query_result.record)
            turn.initial_labels = turn.current_labels if turn.initial_labels is None else turn.initial_labels

    def _add_routes(self, record: CaseRecord) -> None:
        self.routes = tuple(dict.fromkeys(self.routes + record.all_labels))

    def get_part_text(self, part: str) -> str:
        return apply_edits(self.prompt_parts[part], self.edits.get(part, ()))

    def edit_part(self, part: str, original: str, text: str) -> None:
        """Replace the active edit of `part`. Conflicting edits are retained, so that the user can restore them."""
        edits = find_conflicting_edits(original, self.edits.get(part, ()))
        if text != original:
            edits.insert(0, PromptEdit(original, text))
        self.edits[part] = [edit for index, edit in enumerate(edits) if index == 0 or edit.text != text]
        if not self.edits[part]:
            del self.edits[part]

    def save_edits(self, part: str, store: EditStore) -> None:
        """Save only the edits of `part`, because another process may be editing other parts."""

        def replace_part_edits(routers: dict[str, EditsByPart]) -> dict[str, EditsByPart]:
            parts = {**routers.get(self.name, {}), part: self.edits.get(part, [])}
            return routers | {self.name: {name: edits for name, edits in parts.items() if edits}}

        store.update(replace_part_edits)
