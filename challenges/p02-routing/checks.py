import csv
import inspect

from pydantic_ai import Agent
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.matcher_choices import compute_matcher_choices
from routelings.course.prompt_check import check_prompt
from routelings.course.stub_model import create_script, format_stub_answer
from routelings.runner.route_line import find_mentioned_labels

SPECIALISTS = {"weather": "weather_expert", "booking": "booking_expert", "general": "general_expert"}
REASONING = "That is the best fit."

# Each label contradicts its query's keywords, so only a router that uses `triage`'s output passes.
LABELLED_QUERIES = [
    ("Book me a flight and a hotel in Oslo.", "weather"),
    ("What is the weather forecast, and should I pack for rain?", "booking"),
    ("Will snow cancel the flights that I booked?", "general"),
    ("Where can I eat good food near the museum?", "booking"),
]


async def run_labelled_queries(context: CheckContext) -> list[tuple[str, str, CheckRun]]:
    return [
        (query, label, await context.run_query(query, create_script(category=label, reasoning=REASONING)))
        for query, label in LABELLED_QUERIES
    ]


def list_non_triage_agents(run: CheckRun) -> list[str]:
    return [call.agent for call in run.calls if call.agent != "triage"]


async def list_selected_specialists(context: CheckContext, query: str, label: str) -> list[str]:
    """Return the specialists in `handle`'s local variables, where TODO 3 leaves its result until TODO 4 runs it."""
    frames = []

    def start_handle() -> object:
        result = context.router.handle(query)
        if inspect.iscoroutine(result):
            frames.append(result.cr_frame)
        return result

    await context.call_function(start_handle, create_script(category=label, reasoning=REASONING))
    agents = [value for frame in frames for value in frame.f_locals.values() if isinstance(value, Agent)]
    return [agent.name for agent in agents if agent.name in SPECIALISTS.values()]


def load_cases(context: CheckContext, difficulty: str) -> list[tuple[str, str]]:
    with context.job.challenge.cases_path.open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file) if row["difficulty"] == difficulty]


@define_check(1, "The instructions describe each category well")
async def check_instructions_route_well(context: CheckContext) -> str:
    triage = context.get_symbol("triage")
    run = await context.call_function(lambda: triage.run("Hello"), create_script())
    summary = await check_prompt(context, run.calls[0], load_cases(context, "basic"))
    hard_cases = load_cases(context, "hard")  # scored, but not required to pass
    choices = await compute_matcher_choices(run.calls[0], [text for text, _ in hard_cases])
    correct_count = sum(choice.labels == [label] for choice, (_, label) in zip(choices, hard_cases, strict=True))
    return f"{summary}; hard cases: {correct_count} of {len(hard_cases)} on the matcher"


@define_check(2, "`triage` classifies each query, once")
async def check_classifies_once(context: CheckContext) -> None:
    for query, _, run in await context.run_once(run_labelled_queries):
        calls = run.get_agent_calls("triage")
        assert_that(calls, f"`triage` was not run for “{query}”.", "every query goes to `triage` first.")
        assert_that(len(calls) == 1, f"`triage` ran {len(calls)} times for one query.", "one call; keep its result.")
        assert_that(query in calls[0].prompt, f"`triage` was given “{calls[0].prompt}”.", f"the query, “{query}”.")


@define_check(2, "A `[route]` line names `triage`'s label")
async def check_route_line_names_label(context: CheckContext) -> None:
    for query, label, run in await context.run_once(run_labelled_queries):
        lines = [
            line
            for line in (*(route.line for route in run.record.routes), *run.record.printed_lines)
            if "[route]" in line.lower()
        ]
        assert_that(lines, "No `[route]` line was printed.", f"a line such as `[route] {label}  {REASONING}`")
        named = find_mentioned_labels(" ".join(lines).replace(query, ""), list(SPECIALISTS))
        assert_that(
            named == [label], f"`triage` said {label}, but the line was “{lines[-1]}”.", f"a line that names {label}."
        )


@define_check(3, "The label picks the specialist")
async def check_label_picks_the_specialist(context: CheckContext) -> None:
    runs = await context.run_once(run_labelled_queries)
    only_generalist_ran = all(list_non_triage_agents(run) == ["general_expert"] for *_, run in runs)
    for query, label, run in runs:
        if SPECIALISTS[label] in list_non_triage_agents(run):
            continue
        selected = await list_selected_specialists(context, query, label)
        reached = " and ".join(selected or list_non_triage_agents(run)) or "nobody"
        assert_that(
            selected == [SPECIALISTS[label]],
            "Whatever the label, `general_expert` answers."
            if only_generalist_ran and not selected
            else f"The check had `triage` label “{query}” as {label}, but it went to {reached}.",
            f"`{SPECIALISTS[label]}`, in a variable. The label decides, not the query's words or a fixed choice.",
        )


@define_check(3, "Code makes the branch, not another model call")
async def check_branch_is_code(context: CheckContext) -> None:
    for *_, run in await context.run_once(run_labelled_queries):
        extra = [agent for agent in list_non_triage_agents(run) if agent not in SPECIALISTS.values()]
        assert_that(
            not extra, f"Another model call was made, by `{''.join(extra[:1])}`.", "a plain lookup of the label."
        )


@define_check(4, "One specialist answers each query")
async def check_one_specialist_runs(context: CheckContext) -> None:
    for _, label, run in await context.run_once(run_labelled_queries):
        agents = [agent for agent in list_non_triage_agents(run) if agent in SPECIALISTS.values()]
        leftover = " Are the generalist lines still there?" if "general_expert" in agents else ""
        assert_that(
            agents == [SPECIALISTS[label]],
            f"For a {label} query, {' and '.join(f'`{agent}`' for agent in agents) or 'no specialist'} ran.",
            f"`{SPECIALISTS[label]}` alone.{leftover}",
        )


@define_check(4, "It gets the query unchanged")
async def check_specialist_gets_the_query(context: CheckContext) -> None:
    for query, _, run in await context.run_once(run_labelled_queries):
        for call in (call for call in run.calls if call.agent in SPECIALISTS.values()):
            actual_input = "”, then “".join(call.prompts)
            assert_that(
                call.prompts == [query], f"`{call.agent}` was given “{actual_input}”.", f"only the query, “{query}”."
            )


@define_check(4, "Its answer is what `handle` returns")
async def check_returns_the_answer(context: CheckContext) -> None:
    for _, label, run in await context.run_once(run_labelled_queries):
        text = run.record.text
        assert_that(
            format_stub_answer(SPECIALISTS[label]) in text and "AgentRunResult" not in text,
            f"`handle` gave “{text}”." if text else "`handle` gave no answer.",
            f"the `.output` of `{SPECIALISTS[label]}`'s run.",
        )
