import asyncio
from dataclasses import dataclass

from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.stub_model import ModelCall, StubReply, StubScript, create_script, format_stub_answer
from routelings.models.matcher.encoder import preload_encoder
from routelings.models.registry import build_model

FOLLOW_UP = "and the day after?"
NEW_TOPIC = "Book me a flight to Madrid."
RAIN = ("Will it rain in Ghent on Monday?", "weather", "Light showers until noon.")
HOTEL = ("I need a room in Ghent on Monday.", "booking", "Try the Gravensteen.")
SNOW = ("Is snow likely in Liège?", "weather", "Not before December.")
FOOD = ("Where are the best waffles?", "general", "At the Friday market.")


def build_long_history(turn_count: int) -> list[tuple[str, str, str]]:
    return [(f"Question {number:03}?", "weather", f"Answer {number:03}.") for number in range(turn_count)] + [RAIN]


@dataclass
class TurnCalls:
    triage: ModelCall
    specialist: ModelCall


async def run_turn(context: CheckContext, query: str, history: list, label: str) -> TurnCalls:
    run = await context.run_query(query, create_script(category=label), history=history)
    agents = [call.agent for call in run.calls]
    assert_that(
        agents == ["triage", f"{label}_expert"],
        f"The check had `triage` label “{query}” as {label}, and these ran: {', '.join(agents) or 'nobody'}.",
        f"`triage`, then `{label}_expert`. Every message is classified, and the label decides.",
    )
    assert_that(
        format_stub_answer(agents[1]) in run.record.text,
        f"`handle` gave “{run.record.text}”.",
        "the specialist's answer.",
    )
    return TurnCalls(*run.calls)


async def run_scenarios(context: CheckContext) -> dict[str, TurnCalls]:
    max_turns = context.get_symbol("MEMORY")
    return {
        "rain": await run_turn(context, FOLLOW_UP, [RAIN], "weather"),
        "new topic": await run_turn(context, NEW_TOPIC, [RAIN], "booking"),
        "back again": await run_turn(context, FOLLOW_UP, [RAIN, HOTEL, SNOW, *[HOTEL] * max_turns, FOOD], "weather"),
        "long": await run_turn(context, FOLLOW_UP, build_long_history(max_turns + 20), "weather"),
        "first": await run_turn(context, FOLLOW_UP, [], "weather"),
    }


@define_check(1, "`triage` sees the previous turn and its route")
async def check_triage_gets_previous_turn(context: CheckContext) -> None:
    scenarios = await context.run_once(run_scenarios)
    for name, (query, route, _) in (("rain", RAIN), ("back again", FOOD)):
        text = scenarios[name].triage.text
        assert_that(query in text, f"`triage` got “{FOLLOW_UP}” without the message before it.", f"also “{query}”.")
        assert_that(
            text.count(route) > scenarios["first"].triage.text.count(route),
            "`triage` sees the previous message, but not where it went.",
            f"its route, {route}, as the reply to it.",
        )


@define_check(1, "A long chat doesn't grow `triage`'s input")
async def check_input_stays_small(context: CheckContext) -> None:
    scenarios = await context.run_once(run_scenarios)
    short, long = (len(scenarios[name].triage.text) for name in ("rain", "long"))
    assert_that(
        long <= short,
        f"`triage` read {short:,} characters after one turn, and {long:,} after a long chat that ended the same way.",
        "the same: only the previous turn.",
    )


@define_check(1, "On the matcher, a follow-up stays and a new topic leaves")
async def check_follow_up_and_new_topic(context: CheckContext) -> None:
    scenarios = await context.run_once(run_scenarios)
    await asyncio.to_thread(preload_encoder)
    for name, query, before, expected in (
        ("rain", FOLLOW_UP, RAIN, "weather"),
        ("new topic", NEW_TOPIC, RAIN, "booking"),
    ):
        call = scenarios[name].triage
        response = await build_model("builtin").request(call.messages, None, call.parameters)
        probabilities = (response.provider_details or {})["probabilities"]["category"]
        label = max(probabilities, key=probabilities.get)
        assert_that(
            label == expected,
            f"After “{before[0]}”, “{query}” went to {label}.",
            f"{expected}. Pass the previous turn as `message_history`, and the new message alone as the prompt.",
        )


@define_check(2, "A specialist gets its own turns back, in order")
async def check_specialist_gets_own_turns(context: CheckContext) -> None:
    call = (await context.run_once(run_scenarios))["back again"].specialist
    expected = [RAIN[0], RAIN[2], SNOW[0], SNOW[2], FOLLOW_UP][-2 * max(context.get_symbol("MEMORY") - 1, 0) - 1 :]
    for text in expected:
        assert_that(
            text in call.text,
            f"Back on the weather after other topics, `{call.agent}` was not shown “{text}”.",
            "its earlier queries and its answers. Pick its turns first, and only then keep the newest.",
        )
    indexes = [call.text.index(text) for text in expected]
    assert_that(
        indexes == sorted(indexes), f"`{call.agent}` got its turns out of order.", "oldest first, the query last."
    )


@define_check(2, "It gets no older turns of others, nor another chat's")
async def check_histories_are_isolated(context: CheckContext) -> None:
    scenarios = await context.run_once(run_scenarios)
    assert_that(
        HOTEL[0] not in scenarios["back again"].specialist.text,
        f"`weather_expert` was shown “{HOTEL[0]}”, a booking turn that is not the latest.",
        "its own turns, and at most the very latest of another's.",
    )
    assert_that(
        RAIN[0] not in scenarios["first"].specialist.text and scenarios["first"].specialist.prompts == [FOLLOW_UP],
        "In a new conversation, `weather_expert` was shown turns of an earlier one.",
        "only what `history` holds. A memory at module level is shared by all users.",
    )


@define_check(2, "It gets the newest `MEMORY` turns")
async def check_memory_is_bounded(context: CheckContext) -> None:
    text = (await context.run_once(run_scenarios))["long"].specialist.text
    max_turns = context.get_symbol("MEMORY")
    turn_count = text.count("Question ") + (RAIN[0] in text)
    assert_that(
        turn_count == max_turns,
        f"After a long chat about the weather, `weather_expert` was shown {turn_count} turns.",
        f"{max_turns}. A turn is a query with its answer, so it makes two messages.",
    )
    for query, _, _ in build_long_history(max_turns + 20)[::-1][:max_turns]:
        assert_that(
            query in text,
            f"After a long chat, `weather_expert` was not shown “{query}”, one of its {max_turns} newest turns.",
            "the newest turns, with no gap.",
        )


def create_failing_triage_script(error: Exception) -> StubScript:
    def reply_to_call(call: ModelCall) -> StubReply:
        if call.agent == "triage":
            raise error
        return format_stub_answer(call.agent)

    return reply_to_call


@define_check(3, "Without a valid label, the conversation stays where it was")
async def check_fallback_is_previous_route(context: CheckContext) -> None:
    error = OutputRetriesExceeded("no usable reply", None, 1, "validation_error")
    for history, label in (([FOOD, RAIN, HOTEL], "booking"), ([], "general")):
        run: CheckRun = await context.run_query(
            FOLLOW_UP, create_failing_triage_script(error), may_crash=True, history=history
        )
        scenario = (
            f"`triage` raised {type(error).__name__} {'after a booking turn' if history else 'on a first message'}"
        )
        outcome = f"failed: {run.record.problem.message}" if run.record.problem else f"gave “{run.record.text}”."
        assert_that(
            format_stub_answer(f"{label}_expert") in run.record.text and not run.record.problem,
            f"{scenario}, and `handle` {outcome}",
            f"the answer of `{label}_expert`.",
        )
        assert_that(
            any(route.fallback and route.labels == (label,) for route in run.record.routes),
            f"{scenario}, and no line marked the route as a fallback.",
            f"a line such as `[route] {label} (fallback)  triage failed`",
        )


@define_check(3, "A valid label is announced, and not as a fallback")
async def check_valid_label_is_announced(context: CheckContext) -> None:
    routes = (await context.run_query(NEW_TOPIC, create_script(category="booking"), history=[RAIN])).record.routes
    assert_that(
        [(route.labels, route.fallback) for route in routes] == [(("booking",), False)],
        f"`triage` said booking, and the route lines were {[route.line for route in routes]}.",
        "one line that begins `[route] booking`, as in the starter.",
    )


@define_check(3, "A rejected key or an outage stays an error")
async def check_outage_propagates(context: CheckContext) -> None:
    await assert_errors_propagate(context, FOLLOW_UP, agent="triage", caught_type=OutputRetriesExceeded)
