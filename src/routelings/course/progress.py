"""The learner's progress, stored in .routelings/progress.json."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from routelings.core.errors import SetupError, explain_os_error
from routelings.core.store import Document, StoredFormat, VersionedJsonStore
from routelings.core.workspace import WorkspacePaths
from routelings.course.catalog import FIRST_CHALLENGE_ID, Challenge, ChallengeTodo, load_challenges
from routelings.course.check_report import CheckReport
from routelings.course.starters import TodoHint, build_hints


@dataclass(frozen=True, kw_only=True)
class ChallengeProgress:
    """Progress in one challenge, as of its last check."""

    completed_todos: tuple[int, ...] = ()
    passed: bool = False
    hints_shown: dict[int, int] = field(default_factory=dict)  # hint count by TODO number
    live_passes: tuple[str, ...] = ()  # fingerprints of prompts that passed on a provider


@dataclass(frozen=True, kw_only=True)
class CourseProgress:
    current_challenge_id: str | None = None  # the challenge last worked on
    challenges: dict[str, ChallengeProgress] = field(default_factory=dict)

    def get_challenge_progress(self, challenge: Challenge) -> ChallengeProgress:
        return self.challenges.get(challenge.id, ChallengeProgress())

    def find_next_challenge(self, after: Challenge | None = None) -> Challenge | None:
        """Return the first unsolved challenge from the current one (or past `after`), wrapping around."""
        start = after.number + 1 if after else int((self.current_challenge_id or FIRST_CHALLENGE_ID)[1:])
        unsolved = [
            challenge
            for challenge in load_challenges()
            if challenge != after and not self.get_challenge_progress(challenge).passed
        ]
        return min(unsolved, key=lambda challenge: (challenge.number < start, challenge.number), default=None)


def _encode_progress(progress: CourseProgress) -> Document:
    states = {
        challenge_id: {
            "done": state.completed_todos,
            "passed": state.passed,
            "hints_shown": state.hints_shown,
            "live_passes": state.live_passes,
        }
        for challenge_id, state in progress.challenges.items()
    }
    return {"current": progress.current_challenge_id, "standings": states}


def _decode_progress(document: Document) -> CourseProgress:
    states = {
        challenge_id: ChallengeProgress(
            completed_todos=tuple(map(int, state["done"])),
            passed=bool(state["passed"]),
            hints_shown={int(todo): int(shown) for todo, shown in state["hints_shown"].items()},
            live_passes=tuple(state["live_passes"]),
        )
        for challenge_id, state in document.get("standings", {}).items()
    }
    current = document.get("current")
    return CourseProgress(current_challenge_id=current and f"p{int(current[1:])}", challenges=states)


_FORMAT = StoredFormat(version=1, encode=_encode_progress, decode=_decode_progress)


class ProgressStore:
    def __init__(self, workspace: WorkspacePaths, on_notice: Callable[[str], None]) -> None:
        """`on_notice` receives a message when the file is quarantined or cannot be saved."""
        self._on_notice = on_notice

        def report_recovery(notice: str) -> None:
            on_notice(f"{notice} Your code is untouched: `routelings check` rebuilds your progress from it.")

        self._store = VersionedJsonStore(
            workspace=workspace,
            name="progress.json",
            format=_FORMAT,
            default=CourseProgress(),
            on_notice=report_recovery,
        )

    def read_progress(self) -> CourseProgress:
        return self._store.read()

    def _update_challenge(
        self,
        challenge: Challenge,
        update: Callable[[ChallengeProgress], ChallengeProgress],
        *,
        make_current: bool = True,
    ) -> CourseProgress:
        def apply_update(progress: CourseProgress) -> CourseProgress:
            states = progress.challenges | {challenge.id: update(progress.get_challenge_progress(challenge))}
            return CourseProgress(
                current_challenge_id=challenge.id if make_current else progress.current_challenge_id, challenges=states
            )

        return self._store.update(apply_update)

    @contextmanager
    def suppress_write_errors(self) -> Iterator[None]:
        """Report an OSError as a notice, so that a check, hint or reset succeeds even if saving progress fails."""
        try:
            yield
        except OSError as error:
            self._on_notice(f"Your progress was not saved. {explain_os_error(error)}")

    def set_current_challenge(self, challenge: Challenge) -> CourseProgress:
        return self._update_challenge(challenge, lambda state: state)

    def save_report(self, challenge: Challenge, report: CheckReport, *, make_current: bool = True) -> CourseProgress:
        def apply_report(state: ChallengeProgress) -> ChallengeProgress:
            if not report.loaded:  # a load error must not clear `completed_todos`
                return replace(state, passed=False)
            live_passes = tuple(sorted({*state.live_passes, *report.live_passes}))
            return replace(state, completed_todos=report.completed_todos, passed=report.passed, live_passes=live_passes)

        return self._update_challenge(challenge, apply_report, make_current=make_current)

    def reset_challenge(self, challenge: Challenge) -> CourseProgress:
        return self._update_challenge(challenge, lambda state: ChallengeProgress(live_passes=state.live_passes))

    def reveal_next_hint(self, challenge: Challenge, todo_number: int | None = None) -> tuple[TodoHint, ...]:
        """Reveal one more hint for `todo_number` (default: the first incomplete TODO); return its revealed hints."""
        state = self.read_progress().get_challenge_progress(challenge)
        if todo_number is not None and not 1 <= todo_number <= len(challenge.todos):
            raise SetupError(f"{challenge.id} has no TODO {todo_number}.", f"It has TODO 1 to {len(challenge.todos)}.")

        def get_sort_key(todo: ChallengeTodo) -> tuple[bool, bool]:
            return todo.number in state.completed_todos, state.hints_shown.get(todo.number, 0) >= len(build_hints(todo))

        todo = challenge.todos[todo_number - 1] if todo_number else min(challenge.todos, key=get_sort_key)
        shown_count = min(state.hints_shown.get(todo.number, 0) + 1, len(build_hints(todo)))
        with self.suppress_write_errors():
            self._update_challenge(
                challenge, lambda latest: replace(latest, hints_shown=latest.hints_shown | {todo.number: shown_count})
            )
        return build_hints(todo)[:shown_count]
