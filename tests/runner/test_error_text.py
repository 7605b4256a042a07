"""Each predicate on message text matches the message that Python produces."""

import asyncio
import faulthandler
import io
import time

import pytest
from pydantic_ai import Agent
from routelings.runner import error_text


async def call_run_with_two_prompts():
    await Agent().run("one", "two")


async def subscript_coroutine():
    coroutine = asyncio.sleep(0)
    coroutine.close()
    coroutine[0]


async def iterate_over_future():
    list(asyncio.get_running_loop().create_future())


async def start_nested_loop():
    asyncio.run(None)


async def reenter_loop():
    asyncio.get_running_loop().run_forever()


async def read_input():
    input()


async def compile_cp1252():
    compile("x = 'é'".encode("cp1252"), "router.py", "exec")


async def compile_utf16():
    compile("x = 1".encode("utf-16"), "router.py", "exec")


@pytest.mark.parametrize(
    ("cause_error", "error_type", "predicate"),
    [
        (call_run_with_two_prompts, TypeError, error_text.is_extra_run_argument),
        (subscript_coroutine, TypeError, error_text.is_coroutine_misuse),
        (iterate_over_future, RuntimeError, error_text.is_unawaited_future),
        (start_nested_loop, RuntimeError, error_text.is_nested_event_loop),
        (reenter_loop, RuntimeError, error_text.is_nested_event_loop),
        (read_input, EOFError, error_text.is_input_at_end_of_file),
        (compile_cp1252, SyntaxError, error_text.is_source_encoding_error),
        (compile_utf16, SyntaxError, error_text.is_source_encoding_error),
    ],
)
async def test_a_predicate_matches_only_its_error(monkeypatch, cause_error, error_type, predicate):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    with pytest.raises(error_type) as raised:
        await cause_error()
    assert predicate(raised.value)
    assert not predicate(error_type("another message"))


def test_the_warning_about_an_unawaited_coroutine_matches():
    with pytest.warns(RuntimeWarning, match=error_text.UNAWAITED_COROUTINE_WARNING):
        asyncio.sleep(0)


def test_watchdog_timeout_is_distinguished_from_other_stack_dumps(tmp_path):
    path = tmp_path / "crash.log"
    with path.open("w") as file:
        faulthandler.dump_traceback(file)
        assert not error_text.is_watchdog_timeout(path.read_text())
        size = path.stat().st_size
        faulthandler.dump_traceback_later(0.001, file=file)
        while path.stat().st_size == size:
            time.sleep(0.01)
        faulthandler.cancel_dump_traceback_later()
    assert error_text.is_watchdog_timeout(path.read_text())
