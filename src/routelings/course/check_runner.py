"""Run a challenge's checks in the worker process."""

import runpy
from functools import cache
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.course.check_api import CheckContext, CheckDefinition, CheckFailedError, RouterCrashError
from routelings.course.check_report import CheckReport, CheckResult, RunChecksJob
from routelings.course.starters import find_todo_lines
from routelings.course.stub_model import StubModel, create_script
from routelings.models.current import override_models
from routelings.models.local.store import defer_downloads
from routelings.models.settings import Settings
from routelings.runner.error_reports import RouterViolationError, describe_router_error
from routelings.runner.events import ErrorReport, EventHandler
from routelings.runner.pipeline import open_pipeline


@cache
def _load_checks(directory: Path) -> list[CheckDefinition]:
    namespace = runpy.run_path(str(directory / "checks.py"), run_name="checks")
    return sorted(
        (value for value in namespace.values() if isinstance(value, CheckDefinition)), key=lambda check: check.todo
    )


def build_default_model(spec: str) -> StubModel:
    """Build the stub model used outside `CheckContext.run_query` and `call_function`, which install their own."""
    return StubModel(spec, create_script())


async def run_checks(job: RunChecksJob, emit: EventHandler) -> CheckReport:
    checks = _load_checks(job.challenge.directory)
    # Use the default model specs: results must not depend on .env.
    with open_pipeline(job) as pipeline, override_models(Settings()), defer_downloads():
        router = await pipeline.load_router(job.path, source=job.source)
        context = CheckContext(router=router, job=job, pipeline=pipeline)
        todo_line_numbers = find_todo_lines(job.source or job.path.read_text(encoding="utf-8", errors="replace"))
        display_path = f"{job.path.parent.name}/{job.path.name}"
        results: list[CheckResult] = []
        first_problem: ErrorReport | None = None
        for check in checks:
            failure, remark = await _run_check(check, context)
            if isinstance(failure, ErrorReport):
                if failure.kind == "runaway":  # every remaining check would exceed the same limit
                    return CheckReport(challenge=job.challenge.id, problem=failure)
                first_problem = first_problem or failure
                failure = CheckFailedError(failure.summary)
            elif failure and not failure.location:
                line = f", line {todo_line_numbers[check.todo]}" if check.todo in todo_line_numbers else ""
                failure = CheckFailedError(
                    failure.actual, failure.expected, f"TODO {check.todo} in {display_path}{line}"
                )
            result = CheckResult(
                id=getattr(check.function, "__name__", check.name),
                name=check.name,
                todo=check.todo,
                passed=failure is None,
                actual=redact(failure.actual if failure else remark),
                expected=failure.expected if failure else "",
                location=failure.location if failure else "",
            )
            results.append(result)
    live_passes = tuple(context.live_passes)
    return CheckReport(
        challenge=job.challenge.id, checks=tuple(results), problem=first_problem, live_passes=live_passes
    )


async def _run_check(
    check: CheckDefinition, context: CheckContext
) -> tuple[CheckFailedError | ErrorReport | None, str]:
    try:
        return None, await check.function(context) or ""
    except CheckFailedError as failure:
        return failure, ""
    except RouterCrashError as crash:
        return crash.problem, ""
    except SetupError, OSError:
        raise
    except (Exception, RouterViolationError, SystemExit) as error:  # e.g. a symbol of an unexpected type
        problem = describe_router_error(error, context.router.path.parent)
        if context.job.live and problem.kind == "setup":  # a provider error is not a prompt failure
            raise SetupError(problem.message, problem.fix) from error
        return problem, ""
