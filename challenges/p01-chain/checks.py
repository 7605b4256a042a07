from typing import Any

from pydantic import ValidationError
from routelings.course.check_api import CheckContext, CheckFailedError, CheckRun, assert_that, define_check
from routelings.course.stub_model import create_script, format_stub_answer
from routelings.models.json_schema import get_properties


def get_trip_request_class(context: CheckContext) -> Any:
    fields = getattr(context.get_symbol("TripRequest"), "model_fields", ())
    assert_that(
        {"destination", "days"} <= set(fields),
        "`TripRequest` lacks `destination` or `days`, so there is nothing to work with yet.",
        "both fields. Finish TODO 1 first.",
    )
    return context.get_symbol("TripRequest")


async def call_gate(context: CheckContext, query: str, destination: str, days: int) -> Any:
    request = get_trip_request_class(context)
    gate = context.get_symbol("gate")
    try:
        trip = request(destination=destination, days=days)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise CheckFailedError(
            f"`TripRequest` cannot hold {days} days in “{destination}” ({first_error['msg']}).",
            "two plain fields, with the limits in `gate`. Under a schema constraint, a model alters the value to fit.",
        ) from error
    return (await context.call_function(lambda: gate(trip, query), create_script())).value


async def assert_gate_rejects(context: CheckContext, query: str, destination: str, days: int, reason: str) -> None:
    objection = await call_gate(context, query, destination, days)
    assert_that(
        objection and isinstance(objection, str),
        f"Given {days} days in “{destination}” for the query “{query}”, `gate` returned {objection!r}.",
        f"a sentence for the traveller, because {reason}.",
    )


async def run_chain(context: CheckContext, query: str, destination: str, days: int) -> CheckRun:
    get_trip_request_class(context)
    await context.run_once(assert_typed_output)
    return await context.run_query(query, create_script(destination=destination, days=days))


async def run_valid_request(context: CheckContext) -> CheckRun:
    # Neither "14" nor "Oslo" is in the text, so they can only reach `writer` from the extracted trip.
    return await run_chain(context, "Two weeks in oslo, please.", "Oslo", 14)


async def assert_typed_output(context: CheckContext) -> None:
    extractor = context.get_symbol("extractor")
    script = create_script(destination="Oslo", days=3)
    schema = (
        (await context.call_function(lambda: extractor.run("3 days in Oslo"), script, may_crash=True)).calls[0].schema
    )
    assert_that(schema, "`extractor` asks its model for plain text.", "`TripRequest` as its `output_type` (TODO 1).")
    fields = get_properties(schema)
    for name, json_type, annotation in (("destination", "string", "str"), ("days", "integer", "int")):
        expected = f"`{name}: {annotation}` in `TripRequest` (TODO 1)."
        assert_that(name in fields, f"`extractor`'s output has no field `{name}`.", expected)
        json_types = [variant.get("type") for variant in fields[name].variants] or ["null"]
        assert_that(json_type in json_types, f"`{name}` has the JSON type {json_types[0]}.", expected)


@define_check(1, "`extractor` returns a `destination` and a number of `days`")
async def check_output_is_typed(context: CheckContext) -> None:
    await context.run_once(assert_typed_output)


@define_check(2, "The gate stops a trip that is too long or too short")
async def check_gate_limits_the_length(context: CheckContext) -> None:
    max_days = context.get_symbol("MAX_DAYS")
    for days in (max_days + 15, max_days + 1, 0):
        await assert_gate_rejects(
            context, f"Plan {days} days in Lima.", "Lima", days, f"a trip lasts 1 to {max_days} days"
        )


@define_check(2, "It stops a destination that isn't in the query")
async def check_gate_rejects_unknown_destination(context: CheckContext) -> None:
    await assert_gate_rejects(context, "5 days by the sea", "Nice", 5, "the traveller never named that place")
    await assert_gate_rejects(
        context, "5 days by the sea.", "", 5, 'there is no destination. Mind that `"" in text` is true'
    )


@define_check(2, "It lets a good request through")
async def check_gate_accepts_valid_requests(context: CheckContext) -> None:
    max_days = context.get_symbol("MAX_DAYS")
    for query, destination, days in (
        ("1 day in Lima", "Lima", 1),
        (f"{max_days} days in Cape Town, with kids", "Cape Town", max_days),
        ("3 days in new york", "New York", 3),
        ("3 days in OSLO", "Oslo", 3),
    ):
        objection = await call_gate(context, query, destination, days)
        assert_that(
            not objection,
            f"Given {days} days in “{destination}” for the query “{query}”, `gate` objected: “{objection}”",
            f"None. From 1 to {max_days} days is fine, and letter case doesn't count.",
        )
    objection = await call_gate(context, "3 days in Halle (Saale)", "Halle (Saale)", 3)
    assert_that(
        not objection,
        f"`gate` did not find “Halle (Saale)” in “3 days in Halle (Saale)”, and objected: “{objection}”",
        "None. In a regular expression, pass the destination through `re.escape`.",
    )


@define_check(3, "`extractor` runs, then `writer`")
async def check_steps_run_in_order(context: CheckContext) -> None:
    run = await context.run_once(run_valid_request)
    agents = [call.agent for call in run.calls]
    agent_sequence = ", then ".join(f"`{agent}`" for agent in agents) or "no agent"
    assert_that(
        agents == ["extractor", "writer"],
        f"For a good request, {agent_sequence} ran.",
        "`extractor`, then `writer`, once each.",
    )
    actual_input = run.calls[0].prompt
    assert_that(
        run.record.query in actual_input,
        f"`extractor` was given “{actual_input}”.",
        f"the query, “{run.record.query}”.",
    )


@define_check(3, "`writer` drafts from the extracted trip, and the draft is the answer")
async def check_draft_uses_the_trip(context: CheckContext) -> None:
    run = await context.run_once(run_valid_request)
    actual_input = " ".join(call.text for call in run.get_agent_calls("writer"))
    prompt = "".join(call.prompt for call in run.get_agent_calls("writer")[:1])
    assert_that(
        "Oslo" in actual_input and "14" in actual_input,
        f"The trip was 14 days in Oslo, but `writer` was given “{prompt}”."
        if actual_input
        else "`writer` was not run.",
        "a prompt that holds `trip.destination` and `trip.days`.",
    )
    text = run.record.text
    assert_that(format_stub_answer("writer") in text, f"`handle` gave “{text}”.", "the `.output` of `writer`'s run.")


@define_check(3, "A request that fails the gate stops there")
async def check_objection_ends_the_chain(context: CheckContext) -> None:
    too_long = context.get_symbol("MAX_DAYS") + 15
    for query, destination, days in ((f"{too_long} days in Lima", "Lima", too_long), ("5 days by the sea", "Nice", 5)):
        objection = await call_gate(context, query, destination, days)
        assert_that(objection, f"`gate` lets “{query}” through.", "an objection. Finish TODO 2 first.")
        run = await run_chain(context, query, destination, days)
        assert_that(
            not run.get_agent_calls("writer"), f"`gate` objects to “{query}”, but `writer` ran.", "an early `return`."
        )
        assert_that(
            str(objection) in run.record.text, f"`handle` gave “{run.record.text}”.", f"the objection, “{objection}”"
        )
