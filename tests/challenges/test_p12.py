import pytest
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings.course.stub_model import format_stub_answer

from tests.support.references import load_reference, read_printed_routes, use_matcher_with_stub_chat, use_stub_models
from tests.support.routers import run_router

LEGAL = """
from pydantic_ai import Agent
from routelings import model

PROFILES = ["law"]
DESCRIPTION = "contracts, terms and privacy law"
agent = Agent(model, name="legal_expert")
"""


@pytest.fixture
def router():
    return load_reference("p12")


def test_profiles_match_lesson(router):
    assert {profile: set(router.visible(router.MEMBERS, [profile])) for profile in router.PROFILES} == {
        "support": {"account", "technical", "product", "general"},
        "sales": {"billing", "product", "general"},
        "staff": {"payroll", "general"},
    }


@pytest.mark.slow
async def test_query_routes_match_lesson(router, capsys):
    async def route_queries(*profiles):
        with use_matcher_with_stub_chat():
            for query in router.QUERIES:
                await router.handle(query, profiles)
        return read_printed_routes(capsys)

    assert await route_queries() == ["billing", "technical", "payroll"]
    charge, crash, salary = await route_queries("support")
    assert crash == "technical"
    assert {charge, salary} < {"account", "technical", "product", "general"}
    assert {charge, salary} != {"general"}
    assert (await route_queries("support", "staff"))[1:] == ["technical", "payroll"]


async def test_unknown_profile_error_lists_profiles(router):
    with pytest.raises(ValueError, match=r"no profile 'suport'. Choose from: sales, staff, support"):
        await router.handle("Hello", ["sales", "suport"])


async def test_fallback_respects_profiles(router, capsys):
    def script(call):
        if call.agent == "triage":
            raise OutputRetriesExceeded("invalid", None, 1, "validation_error")
        return format_stub_answer(call.agent)

    with use_stub_models(script):
        assert await router.handle("Hello", ["staff"]) == format_stub_answer("general_expert")
        assert read_printed_routes(capsys) == ["general*"]
        router.MEMBERS["general"] = router.MEMBERS["general"].model_copy(update={"profiles": frozenset(["sales"])})
        with pytest.raises(OutputRetriesExceeded):
            await router.handle("Hello", ["staff"])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("legal.py", LEGAL.replace('["law"]', '"law"'), "PROFILES: "),
        ("legal.py", LEGAL.replace("DESCRIPTION", "DESC"), "DESCRIPTION: Field required"),
        ("legal.py", LEGAL + "agent = 'me'", "agent: "),
        ("legal.py", LEGAL + "raise SystemExit", "SystemExit"),
        ("legal.py", LEGAL + "(", "SyntaxError"),
        ("legal copy.py", LEGAL, "file name: "),
    ],
    ids=["one string", "no description", "no agent", "exit", "syntax", "a space"],
)
def test_broken_file_is_reported_in_one_line(router, tmp_path, capsys, name, text, cause):
    (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "notepad.py").write_text(LEGAL, encoding="utf-8-sig", newline="\r\n")
    assert list(router.discover(tmp_path)) == ["notepad"]
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith(f"[skipped] {name}")
    assert cause in line


def test_file_added_between_runs_is_routed_to(worker, workspace):
    def route_query(**options):
        query = "I have a question about my contract."
        path = workspace.root / "finish" / "profiles.py"
        return run_router(worker, workspace, path, query, preview=True, **options)[0].labels

    assert route_query() != ("legal",)
    teams = workspace.root / "finish" / "teams"
    (teams / "legal.py").write_text(LEGAL, encoding="utf-8")
    (teams / "broken.py").write_text("(", encoding="utf-8")
    assert route_query() == route_query(keywords={"profiles": ["law"]}) == ("legal",)
    assert route_query(keywords={"profiles": ["sales"]}) != ("legal",)
    assert not (teams / "__pycache__").exists()


def test_queries_reach_their_teams_only_in_reference(run_live):
    starter, reference = run_live("p12")
    assert [record.labels for record in starter] == [("general",)] * 3
    assert [record.labels for record in reference] == [("billing",), ("technical",), ("payroll",)]
