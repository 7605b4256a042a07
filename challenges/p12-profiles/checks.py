from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

from pydantic_ai import Agent
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import model
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.stub_model import create_script, format_stub_answer

QUERY = "Where is my parcel?"  # irrelevant: the script sets the label
TEAMS = {"general": ["shop", "office"], "courier": ["shop"], "lawyer": ["office"], "vault": ["board"], "loner": []}

TEAM_FILE = """
from pydantic_ai import Agent
from routelings import model

PROFILES = ["shop"]
DESCRIPTION = "the work of the {0}"
agent = Agent(model, name="{0}_agent")
"""
BROKEN_SOURCES = {
    "half_typed": "agent = Agent(",
    "bad_import": "import a_package_that_nobody_has",
    "no_agent": "DESCRIPTION = 'all talk'",
}


def create_directory(files: dict[str, str]) -> Path:
    directory = Path(mkdtemp(dir=Path.cwd()))
    for name, text in files.items():
        (directory / name).write_text(text, encoding="utf-8")
    return directory


def build_members(context: CheckContext) -> dict:
    def build_member(name: str):
        values = {"PROFILES": TEAMS[name], "DESCRIPTION": f"the {name}'s field", "EXAMPLES": [f"Ask the {name}"]}
        agent = Agent(model, name=f"{name}_agent")
        return context.get_symbol("Member").model_validate(values | {"file name": name, "agent": agent})

    return {name: build_member(name) for name in TEAMS}


def format_names(names) -> str:
    return ", ".join(sorted(names or ())) or "nobody"


async def run_discovery(context: CheckContext) -> dict:
    files = {f"{name}.py": TEAM_FILE.format(name) for name in ("general", "florist", "_helpers", ".florist")}
    directory = create_directory(files | {"notes.txt": "Not Python."})
    return (await context.call_function(lambda: context.get_symbol("discover")(directory), create_script())).value


async def run_with_members(
    context: CheckContext, members: dict, label: str, profiles: list[str], *, may_crash: bool = False
) -> CheckRun:
    known = sorted({profile for member in members.values() for profile in member.profiles})
    with patch.multiple(context.router.module, MEMBERS=members, PROFILES=known):
        return await context.run_query(QUERY, create_script(route=label), may_crash=may_crash, profiles=profiles)


@define_check(1, "Every team's file registers, and nothing else")
async def check_registers_each_file(context: CheckContext) -> None:
    found = await context.run_once(run_discovery)
    assert_that(
        set(found or ()) == {"florist", "general"},
        f"From florist.py, general.py, _helpers.py, .florist.py and notes.txt, "
        f"`discover` found: {format_names(found)}.",
        "florist, general.",
    )


@define_check(2, "A broken file is reported and skipped")
async def check_skips_broken_files(context: CheckContext) -> None:
    directory = create_directory({f"{name}.py": text for name, text in BROKEN_SOURCES.items()})
    for name, cause in zip(BROKEN_SOURCES, ("never closed", "a_package_that_nobody_has", "agent: "), strict=True):
        path = directory / f"{name}.py"
        run = await context.call_function(
            lambda path=path: context.get_symbol("register")(path), create_script(), may_crash=True
        )
        problem = run.record.problem
        printed = "\n".join(run.record.printed_lines)
        assert_that(
            not problem and run.value is None,
            f"For a broken {path.name}, `register` " + (f"raised {problem.message}" if problem else "gave a member."),
            "None, whatever the error.",
        )
        assert_that(
            name in printed and cause in printed,
            f"{path.name} was skipped " + (f"with “{printed}”." if printed else "in silence."),
            "a printed line with the file's name and the error, so that its team can fix it.",
        )


@define_check(3, "A profile limits the candidates; several are a union; none is everybody")
async def check_profiles_filter_candidates(context: CheckContext) -> None:
    all_members = build_members(context)
    roster = ", ".join(f"{name} ({' and '.join(profiles) or 'no profile'})" for name, profiles in TEAMS.items())
    for profiles, expected in (
        (["shop"], {"general", "courier"}),
        (["office", "board"], {"general", "lawyer", "vault"}),
        ([], set(TEAMS)),
    ):
        run = await context.call_function(
            lambda profiles=profiles: context.get_symbol("visible")(all_members, profiles), create_script()
        )
        assert_that(
            set(run.value or ()) == expected and len(all_members) == len(TEAMS),
            f"Out of {roster}, the profiles {profiles} gave: {format_names(run.value)}.",
            f"{format_names(expected)}, and `members` left as it was.",
        )


@define_check(4, "`triage` is offered the candidates, and no other agent")
async def check_offers_only_candidates(context: CheckContext) -> None:
    for profiles, label, expected in (
        (["shop"], "courier", {"general", "courier"}),
        (["office", "board"], "vault", {"general", "lawyer", "vault"}),
    ):
        run = await run_with_members(context, build_members(context), label, profiles)
        calls = run.get_agent_calls("triage")
        assert_that(calls and QUERY in calls[0].prompt, "`triage` was not run on the query.", "one call to it.")
        offered = calls[0].get_allowed_labels("route")
        model_input = f"{calls[0].text}\n{calls[0].schema}"
        assert_that(
            set(offered) == expected,
            f"With the profiles {profiles}, `triage` could choose: {format_names(offered)}.",
            f"{format_names(expected)}. This needs TODO 3.",
        )
        for name in TEAMS:
            if name in expected:
                assert_that(
                    f"{name}'s field" in model_input, f"`triage` was not told what {name} does.", "its description."
                )
            else:
                assert_that(
                    name not in model_input,
                    f"`triage` was told of {name}, who is outside {profiles}.",
                    "no word of it.",
                )
        assert_that(
            format_stub_answer(f"{label}_agent") in run.record.text and run.record.labels == (label,),
            f"`triage` chose {label}, but the route was {format_names(run.record.labels)}.",
            f"{label}, and its agent's answer.",
        )


@define_check(4, "An outsider is never run, even if the model names it")
async def check_outsider_never_runs(context: CheckContext) -> None:
    run = await run_with_members(context, build_members(context), "vault", ["shop"], may_crash=True)
    assert_that(
        not run.get_agent_calls("vault_agent"),
        "With the profile shop, the board's vault was run.",
        "only shop's agents.",
    )


@define_check(4, "A dropped-in file is routed to")
async def check_routes_to_a_new_file(context: CheckContext) -> None:
    run = await run_with_members(context, await context.run_once(run_discovery), "florist", [], may_crash=True)
    agents = [call.agent for call in run.calls if call.agent != "triage"]
    assert_that(
        agents == ["florist_agent"],
        f"The check added florist.py and had `triage` choose it, but the query went to {format_names(agents)}.",
        "florist_agent. This needs TODO 1.",
    )


@define_check(4, "A rejected key or an outage stays an error")
async def check_outage_propagates(context: CheckContext) -> None:
    with patch.object(context.router.module, "MEMBERS", build_members(context)):
        await assert_errors_propagate(
            context,
            QUERY,
            agent="triage",
            caught_type=OutputRetriesExceeded,
            location="`classify` and `handle` in start/profiles.py",
        )
