"""Every failure in a router file gives a short error report with the source line."""

import sys
import textwrap

import pytest
from routelings.runner.jobs import JobFailedError

from tests.support.routers import run_router

ROUTER_HEADER = """\
import asyncio, os, sys, time
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel
from routelings import model
agent = Agent(TestModel(), name="agent")
async def call_exit(): sys.exit(3)
async def handle(query):
"""
FIRST_BODY_LINE = ROUTER_HEADER.count("\n") + 1


def get_error_report(worker, workspace, source, **options):
    path = workspace.root / "start" / "broken.py"
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    try:
        problem = run_router(worker, workspace, path, "hello", preview=True, **options)[0].problem
    except JobFailedError as failure:
        problem = failure.problem
    assert problem.file == str(path)
    return problem


@pytest.mark.parametrize(
    ("body", "expected_text"),
    [
        ("return (", "SyntaxError"),
        ("return {}['weather']", "KeyError: 'weather'"),
        ("return agent.run(query).output", "`await` is missing"),
        ("return await agent.run(query).output", "`await` is missing"),
        ("return agent.run(query)", "`await` is missing"),
        ("agent.run(query)\nreturn 'done'", "`await` is missing"),
        ("import asyncio; return asyncio.sleep(0).label", "before the call to `sleep`"),
        ("import asyncio; return await asyncio.gather([])", "gather(*calls)"),
        ("import asyncio; return list(asyncio.gather(agent.run(query)))", "`await` is missing"),
        ("return await agent.run(query, 'notes')", "takes one prompt"),
        ("return await agent.run(query)", "Return its `.output`"),
        ("return (await agent.run(query)).category", ".output.category"),
        ("return agent.run_sync(query).output", "await agent.run"),
        ("yield 'an answer'", "is a generator"),
        ("return input('which? ')", "input()"),
        ("sys.exit(0)", "sys.exit()"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("while True: print('again')", "exceeded the output limit"),
        ("while True: print('again' * 99, end='')", "exceeded the output limit"),
        ("import ctypes; ctypes.string_at(0)", "ended abruptly"),
    ],
)
def test_error_report_has_the_message_and_source_line(worker, workspace, body, expected_text):
    problem = get_error_report(worker, workspace, ROUTER_HEADER + textwrap.indent(body, "    "))
    assert expected_text in problem.summary
    assert (problem.line, problem.source) == (FIRST_BODY_LINE, body.splitlines()[0])


@pytest.mark.parametrize(
    "body", ["while True: pass", "time.sleep(999)", "return 9**9**9**9", "await asyncio.Event().wait()"]
)
def test_nonterminating_router_times_out(worker, workspace, body):
    problem = get_error_report(worker, workspace, f"{ROUTER_HEADER}    {body}", timeout_seconds=2)
    assert (problem.kind, problem.line, problem.source) == ("runaway", FIRST_BODY_LINE, body)
    assert "2 seconds" in problem.message


@pytest.mark.parametrize("statement", ["logging.captureWarnings(True)", "warnings.simplefilter('ignore')"])
def test_missing_await_is_reported_after_another_router_disabled_warnings(worker, workspace, statement):
    get_error_report(worker, workspace, f"import logging, warnings\n{statement}")
    report = get_error_report(worker, workspace, f"{ROUTER_HEADER}    agent.run(query)")
    assert "`await` is missing" in report.message


def test_model_request_limit_stops_an_infinite_loop(worker, workspace):
    body = "    while True: await Agent(model, output_type=Literal['a', 'b']).run(query)"
    problem = get_error_report(worker, workspace, f"from typing import Literal\n{ROUTER_HEADER}{body}")
    assert "40 model requests" in problem.message


def test_sys_exit_in_a_task_is_reported(worker, workspace):
    assert (
        "sys.exit()"
        in get_error_report(worker, workspace, f"{ROUTER_HEADER}    await asyncio.gather(call_exit())").message
    )


@pytest.mark.parametrize(
    ("source", "expected_text"),
    [
        ("x = 1", "no `handle`"),
        (f"{ROUTER_HEADER}    pass\nQUERIES = 'one'", "QUERIES"),
        ("import missing_module", "missing_module"),
        ("import missing_module", f"from the environment {sys.prefix}"),
        ("import os; os._exit(7)", "exit status 7"),
        ("x = 'café'".encode("cp1252"), "UTF-8"),
        ("x = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_load_failure_is_reported(worker, workspace, source, expected_text):
    assert expected_text in get_error_report(worker, workspace, source).summary
