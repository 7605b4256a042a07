import re
from unittest.mock import patch

from pydantic_ai import RunUsage
from pydantic_ai.exceptions import AgentRunError, ModelUnavailableError
from routelings import get_model
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.stub_model import ModelCall, StubReply, StubScript

QUERY = "What is the capital of France?"  # irrelevant: the script sets the grade
# (name, strength, price): the primary is neither the strongest nor the cheapest, and price doesn't follow strength.
TIER_SPECS = [("usual", 2, 9.0), ("dated", 1, 2.0), ("giant", 3, 6.0), ("tiny", 1, 0.5), ("thrifty", 2, 1.0)]
TIER_SUMMARY = (
    "The check offered " + ", ".join(f"{name} (strength {n}, ${price:g})" for name, n, price in TIER_SPECS) + "."
)
ANSWER = "Paris, says {}."


def create_grader_script(
    difficulty: str = "easy", confidence: float = 1.0, unavailable: tuple[str, ...] = ()
) -> StubScript:
    def reply_to_call(call: ModelCall) -> StubReply:
        if call.spec in unavailable:
            raise ModelUnavailableError(call.spec, "The check took it down")
        return {"difficulty": difficulty, "confidence": confidence} if call.schema else ANSWER.format(call.spec)

    return reply_to_call


async def run_choose(
    context: CheckContext, strategy: str, script: StubScript, tier_specs=TIER_SPECS
) -> tuple[str, CheckRun]:
    tier = context.get_symbol("Tier")
    choose = context.get_symbol("choose")
    tiers = [tier(name=name, model=get_model(name), strength=n, price=price) for name, n, price in tier_specs]
    run = await context.call_function(lambda: choose(QUERY, strategy, tiers), script)
    is_pair = isinstance(run.value, tuple | list) and len(run.value) == 2 and isinstance(run.value[0], tier)
    assert_that(
        is_pair, f"For {strategy}, `choose` did not return a tier and a reason.", 'a pair, as in `return tier, "why"`.'
    )
    return run.value[0].name, run


@define_check(1, "`manual` takes the primary, `performance-optimized` the strongest")
async def check_fixed_strategies(context: CheckContext) -> None:
    for strategy, expected, reason in (("manual", "usual", "first"), ("performance-optimized", "giant", "strongest")):
        name, run = await run_choose(context, strategy, create_grader_script())
        assert_that(
            name == expected, f"{TIER_SUMMARY} {strategy} chose {name}.", f"{expected}, the {reason} of `tiers`."
        )
        assert_that(not run.calls, f"{strategy} made a model call to choose.", "none: the grade would change nothing.")


@define_check(1, "`cost-optimized` takes the cheapest adequate tier")
async def check_cheapest_adequate_tier(context: CheckContext) -> None:
    for difficulty, expected in (("easy", "tiny"), ("hard", "thrifty")):
        name, run = await run_choose(context, "cost-optimized", create_grader_script(difficulty))
        assert_that(
            name == expected,
            f"{TIER_SUMMARY} For a query graded {difficulty}, cost-optimized chose {name}.",
            f"{expected}, the cheapest that is strong enough.",
        )
        assert_that(len(run.calls) == 1, f"The query was graded {len(run.calls)} times.", "once; keep the grade.")


@define_check(1, "If no tier is adequate, the strongest answers")
async def check_strongest_tier_is_default(context: CheckContext) -> None:
    name, _ = await run_choose(context, "auto", create_grader_script("hard"), [("feeble", 0, 0.1), ("modest", 1, 1.0)])
    assert_that(
        name == "modest", f"No tier was strong enough, and auto chose {name}.", "modest, the strongest there was."
    )


@define_check(2, "`auto` escalates on low confidence, and only then")
async def check_low_confidence_escalates(context: CheckContext) -> None:
    threshold = context.get_symbol("SURE")
    strength_needed = context.get_symbol("strength_needed")
    low_confidence = max(threshold - 0.01, 0)
    name, _ = await run_choose(context, "auto", create_grader_script("easy", low_confidence))
    assert_that(
        name == "thrifty",
        f"{TIER_SUMMARY} For a query graded easy at only {low_confidence:.0%}, auto chose {name}.",
        "thrifty, the cheapest that is one step stronger. This needs TODO 1.",
    )
    for strategy, confidence in (("auto", threshold), ("cost-optimized", low_confidence)):
        strength = strength_needed(
            context.get_symbol("Grade")(difficulty="easy", confidence=confidence, reasoning=""), strategy
        )
        assert_that(
            strength == 1,
            f"For a query graded easy at {confidence:.0%}, {strategy} asks for strength {strength}.",
            "1: only auto escalates, and only below SURE.",
        )


async def run_answer(context: CheckContext, tier: str, *unavailable: str) -> CheckRun:
    answer = context.get_symbol("answer")
    chosen = context.get_symbol(tier)
    with patch.object(
        context.router.module, "TIERS", get_reference_tiers(context)
    ):  # the learner's tiers may not use the stub model
        return await context.call_function(
            lambda: answer(QUERY, chosen), create_grader_script(unavailable=unavailable), may_crash=bool(unavailable)
        )


def get_reference_tiers(context: CheckContext) -> list:
    return [context.get_symbol("LARGE"), context.get_symbol("SMALL")]


def get_tier_spec(tier) -> str:
    return tier.model.model_name


@define_check(3, "Another tier answers for one that fails, and says so")
async def check_fallback(context: CheckContext) -> None:
    for tier in ("SMALL", "LARGE"):
        run = await run_answer(context, tier, get_tier_spec(context.get_symbol(tier)))
        problem = run.record.problem
        assert_that(
            not problem,
            f"With {tier}'s model down, `answer` raised an error: {problem and problem.message}",
            "the answer of another of `TIERS`.",
        )
        fallback_spec = run.calls[-1].spec
        assert_that(
            ANSWER.format(fallback_spec) in str(run.value),
            f"With {tier}'s model down, `answer` returned “{run.value}”.",
            "the answer of another of `TIERS`.",
        )
        names = [other.name for other in context.get_symbol("TIERS") if get_tier_spec(other) == fallback_spec]
        assert_that(
            any(route.fallback and set(route.labels) & set(names) for route in run.record.routes),
            f"{names[0]} answered for {tier}, but no line said so.",
            f"a line such as `[route] {names[0]} (fallback)  {context.get_symbol(tier).name} failed`",
        )


@define_check(3, "If every tier fails, the error comes through")
async def check_last_error_propagates(context: CheckContext) -> None:
    spare_tier = context.get_symbol("Tier")(name="spare", model=get_model("spare"), strength=1, price=1.0)
    tiers = [*get_reference_tiers(context), spare_tier]
    specs = sorted(map(get_tier_spec, tiers))
    with patch.object(context.router.module, "TIERS", tiers):
        run = await context.call_function(
            lambda: context.get_symbol("answer")(QUERY, tiers[0]),
            create_grader_script(unavailable=tuple(specs)),
            may_crash=True,
        )
    problem = run.record.problem
    assert_that(problem, f"Every model was down, and `answer` returned “{run.value}”.", "the last tier's error.")
    assert_that(
        sorted(call.spec for call in run.calls) == specs,
        f"With three tiers, all down, `answer` made {len(run.calls)} calls and raised: {problem.message}",
        "one to each tier.",
    )


@define_check(3, "Only a model's error causes a fallback")
async def check_other_errors_propagate(context: CheckContext) -> None:
    tiers = get_reference_tiers(context)
    with patch.object(context.router.module, "TIERS", tiers):
        await assert_errors_propagate(
            context,
            lambda: context.get_symbol("answer")(QUERY, tiers[0]),
            agent="guide",
            spec=get_tier_spec(tiers[0]),
            caught_type=AgentRunError,
        )
        await assert_errors_propagate(
            context, QUERY, agent="grader", caught_type=AgentRunError, location="`handle` in start/models.py"
        )


async def assert_report(context: CheckContext, calls: list[ModelCall], script: StubScript) -> None:
    lines = (await context.call_function(context.get_symbol("report"), script)).record.printed_lines
    rows = {}
    for tier in get_reference_tiers(context):
        if tier_calls := [call for call in calls if call.spec == get_tier_spec(tier)]:
            tokens = sum(
                len(call.text.split()) + len(str(script(call)).split()) for call in tier_calls
            )  # as StubModel counts
            rows[tier.name] = len(tier_calls), tokens, tokens * tier.price / 1e6
    rows["total"] = tuple(map(sum, zip(*rows.values(), strict=True)))
    for name, expected_values in rows.items():
        line = next((line for line in lines if name in line), "")
        actual_values = [float(number) for number in re.findall(r"\d+\.?\d*", line.replace(name, "").replace(",", ""))]
        assert_that(
            all(any(abs(number - expected) < 2e-6 for number in actual_values) for expected in expected_values),
            f"The report says “{line}”." if line else f"The report has no line for {name}.",
            "{}: calls {}, tokens {}, ${:.6f}.".format(name, *expected_values),
        )


@define_check(4, "The report's calls, tokens and cost add up")
async def check_report_totals(context: CheckContext) -> None:
    context.get_symbol("spent").clear()
    runs = [await context.call_function(lambda: context.get_symbol("assess")(QUERY), create_grader_script())]
    runs += [await run_answer(context, tier) for tier in ("SMALL", "LARGE")]
    await assert_report(context, [call for run in runs for call in run.calls], create_grader_script())


@define_check(4, "A run that fails is billed too")
async def check_failures_are_billed(context: CheckContext) -> None:
    context.get_symbol("spent").clear()
    invalid_script = create_grader_script("no such grade")
    run = await context.call_function(lambda: context.get_symbol("assess")(QUERY), invalid_script, may_crash=True)
    assert_that(
        any(usage.requests for usage in context.get_symbol("spent").values()),
        f"The grader gave {len(run.calls)} unusable replies and failed, and `spent` holds none of them.",
        "those calls: the provider bills them. Pass `usage=` to the run, and add it up in a `finally`.",
    )
    await assert_report(context, run.calls, invalid_script)


@define_check(4, "The accumulated usage doesn't block the next call")
async def check_total_usage_is_not_a_limit(context: CheckContext) -> None:
    spent, ask, guide, tier = (context.get_symbol(name) for name in ("spent", "ask", "guide", "SMALL"))
    spent[tier] = RunUsage(requests=50)
    run = await context.call_function(lambda: ask(guide, tier, QUERY), create_grader_script(), may_crash=True)
    assert_that(
        run.calls,
        "With 50 calls in `spent`, the next was not made: the total counts against a run's request limit.",
        "a new `RunUsage()` for each run, added to `spent[tier]` afterwards.",
    )
