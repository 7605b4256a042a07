"""ROUTER_MODEL for the commands that run a router without scoring it."""

from contextlib import suppress

from routelings.cli.session import CommandSession
from routelings.course.workspace import RouterTarget
from routelings.models.settings import ROUTER_MODEL_VARIABLE, Settings, is_router_model_set
from routelings.models.specs import normalize_spec
from routelings.runner.events import JobEvent, RouterLoaded
from routelings.runner.jobs import JobFailedError, NetworkPolicy, RunQueriesJob, StopAt


def apply_router_model(session: CommandSession, target: RouterTarget) -> None:
    """If the variable is set, use a standalone file's model as the default of --model.

    Call it before the first use of `session.settings`.
    """
    root = session.workspace.root
    if session.args.model or target.challenge or not is_router_model_set(root):
        return
    events: list[JobEvent] = []
    job = RunQueriesJob(
        root=root,
        settings=Settings(),
        path=target.path,
        timeout_seconds=target.timeout_seconds,
        stop_at=StopAt.LOADED,
        network_policy=NetworkPolicy.DENY,
    )
    with suppress(JobFailedError):  # the command's own job reports a file that does not load
        session.worker.run_job(job, events.append)
    for event in events:
        if isinstance(event, RouterLoaded) and event.metadata.declared_model is not None:
            session.args.model = normalize_spec(event.metadata.declared_model, root, ROUTER_MODEL_VARIABLE)
