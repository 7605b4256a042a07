"""The log file and --verbose: what they contain, and what they never contain."""

import json
import logging
import re

import pytest
from routelings.cli.main import COMMANDS, main
from routelings.core import logging as diagnostic_logging
from routelings.core.logging import configure_logging, defer_stderr_logging, format_traceback, get_log_path
from routelings.runner.jobs import Job, JobFailedError

from tests.support.routers import run_router

TICKET = "Marguerite was charged twice"
API_KEY = "q7Lm2Xv9Rt4Zp8Kd"
logger = logging.getLogger("routelings.test")


@pytest.fixture(autouse=True)
def log_path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    package_logger = logging.getLogger("routelings")
    for attribute in ("handlers", "propagate"):
        monkeypatch.setattr(package_logger, attribute, getattr(package_logger, attribute))
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)  # `main` would change it for the whole test process
    configure_logging(verbose=False)
    yield get_log_path()
    package_logger.setLevel(logging.NOTSET)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_the_verbose_option(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert "--verbose" in capsys.readouterr().out


def test_verbose_run_logs_both_processes_and_no_ticket_text(run_cli, workspace, log_path):
    (workspace.root / "router.py").write_text("async def handle(query):\n    raise ValueError(query)\n")
    result = run_cli("run", "router.py", "-q", TICKET, "--json", "--verbose")
    assert TICKET in json.dumps(json.loads(result.stdout))
    for output in (log_path.read_text(), result.stderr):
        assert "Command run started" in output
        assert 'router.py", line 2, in handle\nValueError' in output
        assert len(set(re.findall(r"INFO \[(\d+)\] routelings", output))) == 2
        assert "Marguerite" not in output


def test_doctor_names_the_log_file_and_prints_no_records_by_default(run_cli, log_path):
    result = run_cli("doctor", "--json")
    assert any(str(log_path) in finding["detail"] for finding in json.loads(result.stdout)["findings"])
    assert "Command doctor started" in log_path.read_text()
    assert "Command doctor started" not in result.stderr


def test_internal_error_in_a_command_is_logged_and_names_the_log_file(monkeypatch, capsys, log_path):
    def raise_internal_error(args, session):
        raise KeyError(TICKET)

    monkeypatch.setattr("routelings.cli.list.main", raise_internal_error)
    assert main(["list", "--json"]) == 2
    assert str(log_path) in json.loads(capsys.readouterr().out)["error"]
    assert "raise_internal_error\nKeyError\n" in log_path.read_text()
    assert TICKET not in log_path.read_text()


@pytest.mark.parametrize(
    "configuration",
    [
        "logging.basicConfig(level='DEBUG')",
        "logging.config.dictConfig({'version': 1}); logging.basicConfig(level='DEBUG')",
    ],
)
def test_router_logging_and_worker_logging_are_independent(worker, workspace, log_path, configuration):
    router = workspace.root / "router.py"
    router.write_text(
        f"import io, logging, logging.config\n{configuration}\n"
        "stream = io.StringIO()\nlogging.root.addHandler(logging.StreamHandler(stream))\n"
        "async def handle(query):\n"
        "    logging.getLogger('routelings.runner').info('package record')\n"
        "    logging.info(query)\n"
        "    return stream.getvalue()\n"
    )
    (record,) = run_router(worker, workspace, router, TICKET)
    assert TICKET in record.answer
    assert "package record" not in record.answer
    assert re.search(r"Job \w+ finished", log_path.read_text())
    assert TICKET not in log_path.read_text()


def test_worker_crash_is_logged(worker, workspace, log_path):
    router = workspace.root / "router.py"
    router.write_text("import os\nasync def handle(query):\n    os._exit(7)\n")
    with pytest.raises(JobFailedError):
        run_router(worker, workspace, router, TICKET)
    assert "exited with status 7" in log_path.read_text()


def test_internal_error_in_the_worker_is_logged_and_names_the_log_file(worker, workspace, log_path):
    job = Job(root=workspace.root, settings=None)  # the base class has no handler
    with pytest.raises(JobFailedError) as failure:
        worker.run_job(job)
    assert failure.value.problem.fix.endswith(log_path.name)
    assert re.search(r"(?s)Internal error in the worker\nTraceback.*server\.py.*AttributeError", log_path.read_text())


def test_keys_are_redacted(monkeypatch, log_path):
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    logger.warning("Request with %s failed", API_KEY)
    assert "Request with [hidden] failed" in log_path.read_text()


def test_log_size_is_limited_and_the_newest_records_remain(monkeypatch, log_path):
    monkeypatch.setattr(diagnostic_logging, "MAX_LOG_FILE_BYTES", 1000)
    for index in range(200):
        logger.info("Record %d", index)
    contents = [path.read_text() for path in log_path.parent.iterdir()]
    assert sum(map(len, contents)) < 2200
    assert any("Record 199\n" in content for content in contents)


def test_unwritable_log_directory_is_not_an_error(tmp_path, capsys):
    (tmp_path / "state").write_text("a file where the directory should be")
    logger.error("Record")
    assert capsys.readouterr().err == ""


def test_verbose_output_is_deferred_while_the_app_draws(capsys):
    configure_logging(verbose=True)
    with defer_stderr_logging():
        logger.debug("Deferred record")
        assert capsys.readouterr().err == ""
    assert "Deferred record" in capsys.readouterr().err


def test_traceback_lists_causes_and_sub_exceptions_without_messages():
    cause = OSError(28, TICKET)
    group = ExceptionGroup(TICKET, [ValueError(TICKET)])
    group.__cause__ = cause
    cause.__context__ = group
    lines = format_traceback(group).splitlines()
    assert {"ExceptionGroup", "OSError: errno 28", "ValueError"} <= set(lines)
    assert TICKET not in str(lines)
