import math
from unittest.mock import patch

from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings.course.check_api import CheckContext, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.stub_model import create_script

QUERY = "From Oslo to Riga, after a week in Atlantis."
SMALL_SPEC = "builtin:small"


async def verify_trip(context: CheckContext, origin: str, destination: str, query: str = QUERY) -> object:
    trip = context.get_symbol("Trip")(origin=origin, destination=destination)
    return await context.call_symbol("find_error", query, trip)


async def assert_rejected(context: CheckContext, trips: list[tuple[str, str]], expected: str) -> None:
    for origin, destination in trips:
        error = await verify_trip(context, origin, destination)
        assert_that(
            error and isinstance(error, str),
            f"For “{QUERY}” and a trip from {origin} to {destination}, `find_error` returned {error!r}.",
            expected,
        )


def find_test_error(query: str, trip) -> str | None:
    """Replaces `find_error`, so that the checks of escalation do not depend on TODO 1."""
    return None if query == QUERY and trip and trip.origin == "Oslo" else "rejected by the check"


async def run_cascade_with_origins(context: CheckContext, small_origin: str | None, large_origin: str) -> list[str]:
    """Return the tiers that `run_cascade` called. An origin of None stands for invalid output."""
    attempts = []

    async def extract(tier: str, query: str):
        origin = small_origin if tier == "small" else large_origin
        trip = origin and context.get_symbol("Trip")(origin=origin, destination="Riga")
        attempts.append((context.get_symbol("Attempt")(tier, trip, 1.0), query))
        return attempts[-1][0]

    function = context.get_symbol("run_cascade")
    with patch.object(context.router.module, "find_error", find_test_error):
        run = await context.call_function(lambda: function(QUERY, extract), create_script())
    assert_that(
        not run.calls,
        "`run_cascade` called a model directly.",
        "only calls of its `extract` parameter, which the comparison replaces.",
    )
    for attempt, query in attempts:
        assert_that(query == QUERY, f"The {attempt.tier} tier was given “{query}”.", "the query, word for word.")
    tiers = [attempt.tier for attempt, _ in attempts]
    assert_that(
        list(run.value or ()) == [attempt for attempt, _ in attempts],
        f"`run_cascade` called {tiers}, and returned {run.value!r}.",
        "a list of every attempt, in order: a discarded one still has a cost.",
    )
    return tiers


@define_check(1, "A plausible trip passes, and a missing one does not")
async def check_valid_trip_passes(context: CheckContext) -> None:
    for query in (QUERY, "oslo to RIGA"):
        error = await verify_trip(context, "Oslo", "Riga", query)
        assert_that(
            not error,
            f"For “{query}” and a trip from Oslo to Riga, `find_error` returned {error!r}.",
            "None. Ignore the query's letter case.",
        )
    error = await context.call_symbol("find_error", QUERY, None)
    assert_that(error, "`find_error` accepted None as a trip.", "a message: the model gave no valid output.")


@define_check(1, "Both cities must be served, and named in the query")
async def check_cities_are_verified(context: CheckContext) -> None:
    await assert_rejected(
        context, [("Atlantis", "Riga"), ("Oslo", "Atlantis")], "a message: Atlantis is not in CITIES."
    )
    await assert_rejected(context, [("Paris", "Riga"), ("Oslo", "Paris")], "a message: Paris is not in the query.")


@define_check(1, "The two cities must differ")
async def check_cities_differ(context: CheckContext) -> None:
    await assert_rejected(context, [("Riga", "Riga")], "a message: the origin is the destination.")


@define_check(2, "A verified answer costs one small call")
async def check_verified_answer_is_kept(context: CheckContext) -> None:
    tiers = await run_cascade_with_origins(context, "Oslo", "Oslo")
    assert_that(tiers == ["small"], f"The small model's trip passed, and the calls were {tiers}.", "['small'].")


@define_check(2, "A rejected or invalid answer is escalated, once")
async def check_failure_is_escalated(context: CheckContext) -> None:
    for scenario, small_origin, large_origin in (
        ("The small model's trip was rejected", "Paris", "Oslo"),
        ("The small model gave no valid output", None, "Oslo"),
        ("Both models' trips were rejected", "Paris", "Paris"),
    ):
        tiers = await run_cascade_with_origins(context, small_origin, large_origin)
        assert_that(tiers == ["small", "large"], f"{scenario}, and the calls were {tiers}.", "['small', 'large'].")


@define_check(2, "A rejected key stays an error")
async def check_outage_propagates(context: CheckContext) -> None:
    with patch.object(context.router.module, "find_error", find_test_error):
        for spec in (SMALL_SPEC, "builtin"):
            await assert_errors_propagate(
                context,
                QUERY,
                agent="extractor",
                spec=spec,
                caught_type=OutputRetriesExceeded,
                script=create_script(origin="Paris", destination="Riga"),
                location="`extract_trip` and `run_cascade` in start/cascade.py",
            )


@define_check(3, "The cost includes every attempt")
async def check_cost_includes_every_attempt(context: CheckContext) -> None:
    create_attempt = context.get_symbol("Attempt")
    trip = context.get_symbol("Trip")(origin="Oslo", destination="Riga")
    for attempts in (
        [create_attempt("small", trip, 0.25)],
        [create_attempt("small", None, 0.5), create_attempt("large", trip, 3.0)],
    ):
        costs = [attempt.cost for attempt in attempts]
        cost = await context.call_symbol("compute_cost", attempts)
        assert_that(cost == sum(costs), f"For attempts that cost {costs}, it returned {cost!r}.", f"{sum(costs)}.")


@define_check(4, "At the break-even rate, the cascade costs as much as always-large")
async def check_break_even_rate(context: CheckContext) -> None:
    for small_cost, large_cost, expected_rate in ((1.0, 4.0, 0.75), (3.0, 5.0, 0.4)):
        rate = await context.call_symbol("compute_break_even_rate", small_cost, large_cost)
        assert_that(
            isinstance(rate, int | float) and math.isclose(rate, expected_rate),
            f"For small_cost {small_cost:g} and large_cost {large_cost:g}, it returned {rate!r}.",
            f"{expected_rate}, because {small_cost:g} + {expected_rate} × {large_cost:g} = {large_cost:g}.",
        )
