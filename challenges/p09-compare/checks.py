import inspect
from collections.abc import Mapping

from routelings.course.check_api import CheckContext, CheckFailedError, CheckRun, assert_that, define_check
from routelings.course.stub_model import create_script, format_stub_answer
from routelings.models.settings import Settings

SPECS = Settings()
TICKET = "Please refund the charge on my last invoice."
LABEL = "technical"  # contradicts the ticket's keywords, so only a variant that uses its classifier passes


async def run_variant(context: CheckContext, handler: object) -> CheckRun:
    assert_that(
        callable(handler), f"{handler!r} is not a function.", "a handler, such as `handle`, without parentheses."
    )
    run = await context.call_function(lambda: handler(TICKET), create_script(category=LABEL))
    if inspect.iscoroutine(run.value):
        run.value.close()
        raise CheckFailedError(
            f"A handler returned `{run.value.__name__}(...)` without running it.", "`await` before that call."
        )
    return run


async def run_generalist(context: CheckContext) -> CheckRun:
    return await run_variant(context, context.get_symbol("handle_alone"))


async def run_small_classifier(context: CheckContext) -> CheckRun:
    return await run_variant(context, context.get_symbol("handle_small"))


async def identify_variants(context: CheckContext) -> list[str]:
    """Identify each entry of VARIANTS, in order, by the model specs that it calls."""
    entries = context.get_symbol("VARIANTS")
    assert_that(isinstance(entries, Mapping), "`VARIANTS` is not a dict.", "a dict from name to handler.")
    kinds = {
        (SPECS.model,): "the generalist",
        (SPECS.model, SPECS.model): "routing",
        (SPECS.small_model, SPECS.model): "routing with the small classifier",
    }
    runs = [await run_variant(context, handler) for handler in entries.values()]
    return [kinds.get(tuple(call.spec for call in run.calls), "something else") for run in runs]


def get_policies(context: CheckContext) -> dict[str, str]:
    """The starter of 0.1.0 has no `ARTICLES`: its specialists use the policies in worlds.py."""
    return getattr(context.router.module, "ARTICLES", None) or context.get_symbol("worlds").DESK_POLICIES


def assert_returns_last_answer(run: CheckRun) -> None:
    last = run.calls[-1]
    assert_that(TICKET in last.prompt, f"`{last.agent}` was given “{last.prompt}”.", f"the ticket, “{TICKET}”.")
    assert_that(
        run.value == format_stub_answer(last.agent), f"It returned {run.value!r}.", f"the `.output` of `{last.agent}`."
    )


@define_check(1, "The generalist answers in one call, on the main model")
async def check_generalist_answers_alone(context: CheckContext) -> None:
    run = await context.run_once(run_generalist)
    assert_that(len(run.calls) == 1, f"`handle_alone` made {len(run.calls)} model calls.", "one, with no classifier.")
    assert_that(
        run.calls[0].spec == SPECS.model, "The generalist is not on `model`.", "the specialists' model, to be fair."
    )
    assert_returns_last_answer(run)
    if build_prompt := getattr(context.router.module, "build_prompt", None):
        assert_that(
            build_prompt(TICKET) in run.calls[0].prompt,
            f"The generalist was given “{run.calls[0].prompt}”.",
            "`build_prompt(query)`, as the specialists are. With another prompt, two things differ at once.",
        )


@define_check(1, "It knows all that the specialists know")
async def check_generalist_knows_every_policy(context: CheckContext) -> None:
    model_input = " ".join(" ".join(call.text for call in (await context.run_once(run_generalist)).calls).split())
    missing = [label for label, policy in get_policies(context).items() if " ".join(policy.split()) not in model_input]
    assert_that(
        not missing,
        f"The generalist was not given the text for {', '.join(missing)}.",
        "the full text of all five specialists' instructions, so that the baseline knows what the specialists know.",
    )


@define_check(2, "Only the classifier moves to the small model")
async def check_only_the_classifier_is_small(context: CheckContext) -> None:
    run = await context.run_once(run_small_classifier)
    assert_that(
        len(run.calls) == 2, f"`handle_small` made {len(run.calls)} model calls.", "a classifier, then a specialist."
    )
    classifier, specialist = run.calls
    assert_that(
        classifier.spec == SPECS.small_model, "The classifier is not on `small_model`.", "`small_model` classifies."
    )
    assert_that(
        specialist.spec == SPECS.model, "The specialist is not on `model`.", "the same specialist as in `handle`."
    )
    assert_that(
        get_policies(context)[LABEL] in specialist.instructions,
        f"The check had the classifier say {LABEL}, but `{specialist.agent}` answered.",
        f"the {LABEL} specialist.",
    )
    assert_returns_last_answer(run)
    assert_that(run.record.routes, "No `[route]` line was printed.", "one, or `bench` cannot score the route.")


@define_check(3, "`VARIANTS` holds all three")
async def check_all_variants_exist(context: CheckContext) -> None:
    found = await context.run_once(identify_variants)
    missing = [kind for kind in ("the generalist", "routing", "routing with the small classifier") if kind not in found]
    assert_that(
        not missing, f"No variant behaves like {' or '.join(missing)}.", "one entry for each of the three handlers."
    )


@define_check(3, "The generalist is the baseline")
async def check_baseline_is_first(context: CheckContext) -> None:
    first = next(iter(await context.run_once(identify_variants)), "missing")
    assert_that(first == "the generalist", f"The first variant is {first}.", "the generalist: routing has to beat it.")
