"""The API that each challenge's checks.py uses."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, cast

from routelings.course.check_report import RunChecksJob
from routelings.course.stub_model import ModelCall, StubModel, StubReply, StubScript, create_script
from routelings.models.current import override_models
from routelings.runner.case import CaseOptions
from routelings.runner.events import ErrorReport
from routelings.runner.pipeline import ExecutionPipeline
from routelings.runner.record import CaseRecord
from routelings.runner.router import LoadedRouter


class CheckFailedError(Exception):
    """Fails the current check. `location` defaults to the line of the check's TODO."""

    def __init__(self, actual: str, expected: str = "", location: str = "") -> None:
        self.actual = actual
        self.expected = expected
        self.location = location


class RouterCrashError(Exception):
    """The learner's code raised an exception or exceeded a limit."""

    def __init__(self, problem: ErrorReport) -> None:
        self.problem = problem


def assert_that(condition: object, actual: str, expected: str, location: str = "") -> None:
    if not condition:
        raise CheckFailedError(actual, expected, location)


@dataclass(frozen=True, kw_only=True)
class CheckRun:
    record: CaseRecord
    calls: list[ModelCall]
    value: Any = None  # the return value of the function passed to `CheckContext.call_function`

    def get_agent_calls(self, agent: str) -> list[ModelCall]:
        return [call for call in self.calls if call.agent == agent]


@dataclass(kw_only=True)
class CheckContext:
    """The learner's file, loaded once for all of a challenge's checks, in an empty working directory."""

    router: LoadedRouter
    job: RunChecksJob
    pipeline: ExecutionPipeline
    live_passes: list[str] = field(default_factory=list)
    _cached_results: dict[object, object] = field(default_factory=dict)

    def get_symbol(self, name: str) -> Any:
        """Return the router module's attribute `name`, or fail the check if it is undefined."""
        assert_that(
            hasattr(self.router.module, name), f"The file has no `{name}`.", f"`{name}`, named as in the starter."
        )
        return getattr(self.router.module, name)

    async def run_query(self, query: str, script: StubScript, *, may_crash: bool = False, **keywords: Any) -> CheckRun:
        """Pass `query` to the router's `handle`, with every model replaced by a stub that runs `script`."""
        return await self._run_handler(self.router.handle, query, script, may_crash, keywords)

    async def call_function(
        self, function: Callable[[], Any], script: StubScript, *, may_crash: bool = False
    ) -> CheckRun:
        """Call `function`, sync or async, with every model replaced by a stub that runs `script`."""
        values = []

        async def handle(_: str) -> None:
            value = function()
            values.append(await value if isinstance(value, Awaitable) else value)

        run = await self._run_handler(handle, "", script, may_crash, {})
        return CheckRun(record=run.record, calls=run.calls, value=values[0] if values else None)

    async def call_symbol(self, name: str, *arguments: object) -> Any:
        """Return the result of the file's function `name`, sync or async, which is expected to need no model."""
        function = self.get_symbol(name)
        return (await self.call_function(lambda: function(*arguments), create_script())).value

    async def run_once[Result](self, prepare: Callable[[CheckContext], Awaitable[Result]]) -> Result:
        """Cache the result or failure of `prepare`: a challenge's time budget is about twenty agent runs."""
        if prepare not in self._cached_results:
            try:
                self._cached_results[prepare] = await prepare(self)
            except (CheckFailedError, RouterCrashError) as failure:
                self._cached_results[prepare] = failure
        if isinstance(result := self._cached_results[prepare], CheckFailedError | RouterCrashError):
            raise result
        return cast(Result, result)

    async def _run_handler(
        self, handle: Callable[..., Any], query: str, script: StubScript, may_crash: bool, keywords: dict[str, Any]
    ) -> CheckRun:
        calls: list[ModelCall] = []

        def record_call(call: ModelCall) -> StubReply | Awaitable[StubReply]:
            calls.append(call)
            return script(call)

        options = CaseOptions(requests_reset_timeout=False)
        with override_models(builder=create_stub_builder(record_call)):
            result = await self.pipeline.run_case(self.router, query, options, keywords=keywords, handle=handle)
        record = result.record
        if record.problem and (not may_crash or record.problem.kind == "runaway"):
            raise RouterCrashError(record.problem)
        return CheckRun(record=record, calls=calls)


def create_stub_builder(script: StubScript) -> Callable[[str], StubModel]:
    models: dict[str, StubModel] = {}
    return lambda spec: models.get(spec) or models.setdefault(spec, StubModel(spec, script))


CheckFunction = Callable[[CheckContext], Awaitable[str | None]]


@dataclass(frozen=True, kw_only=True)
class CheckDefinition:
    todo: int
    name: str
    function: CheckFunction


def define_check(todo: int, name: str) -> Callable[[CheckFunction], CheckDefinition]:
    """Declare a check of TODO number `todo`. It fails through `assert_that`, and may return a remark to display."""
    return lambda function: CheckDefinition(todo=todo, name=name, function=function)
