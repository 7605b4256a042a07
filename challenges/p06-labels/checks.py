from collections.abc import Sequence

from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.stub_model import create_script, format_stub_answer

DESK_LABELS = ["billing", "technical", "account", "product", "general"]
KEYS = ["billing", "billing_dispute", "tech_support", "technical", "creative", "valid", "invalid"]
TICKET = "Where is your office?"

ExpectedRoutes = Sequence[tuple[str, str | None]]


async def assert_routes(
    context: CheckContext, replies: ExpectedRoutes, advice: str, keys: Sequence[str] = KEYS
) -> None:
    """Test both orders of `keys`, because a first-match search is correct in only one."""
    match_route = context.get_symbol("match_route")
    cases = [(reply, route, order) for reply, route in replies for order in (keys, keys[::-1])]
    run = await context.call_function(
        lambda: [match_route(reply, list(order)) for reply, _, order in cases], create_script()
    )
    for (reply, route, _), actual in zip(cases, run.value, strict=True):
        reply_text = repr(reply).replace(
            "```", "\N{MODIFIER LETTER GRAVE ACCENT}" * 3
        )  # backticks mark code in messages
        assert_that(
            actual == route, f"For the reply {reply_text}, `match_route` gave {actual!r}.", f"{route!r}. {advice}"
        )


async def run_with_reply(context: CheckContext, reply: str) -> CheckRun:
    return await context.run_query(
        TICKET, lambda call: reply if call.agent == "classifier" else format_stub_answer(call.agent)
    )


async def run_with_billing_reply(context: CheckContext) -> CheckRun:
    return await run_with_reply(
        context, "<reasoning>It mentions\na lost receipt.</reasoning>\n<selection>billing</selection>"
    )


def get_route_line(run: CheckRun) -> str:
    assert_that(run.record.routes, "No `[route]` line was printed.", "one for every ticket, as in the starter.")
    return run.record.routes[0].line


@define_check(1, "The prompt lists the keys, asks for both tags and shows examples")
async def check_prompt_asks_for_tags(context: CheckContext) -> None:
    calls = (await context.run_query(TICKET, create_script(), may_crash=True)).get_agent_calls(
        "classifier"
    )  # later TODOs may still fail
    assert_that(calls, "`classifier` was not run for a ticket that has no sample.", "one call, as in the starter.")
    text = "\n".join([calls[0].instructions, *calls[0].prompts]).lower()  # without the example replies
    for tag in ("<reasoning>", "<selection>"):
        assert_that(tag in text, f"The prompt never mentions `{tag}`.", "the form of the reply, with both tags in it.")
    assert_that(
        text.index("<reasoning>") < text.rindex("<selection>"),
        "The prompt asks for the selection first.",
        "the reasoning first. A model writes in order, so reasons that come after its choice can't improve it.",
    )
    missing = [key for key in DESK_LABELS if key not in text]
    assert_that(not missing, f"The prompt doesn't list {', '.join(missing)}.", "every key, with its description.")
    if hasattr(context.router.module, "EXAMPLE_TURNS"):  # the starter of 0.1.0 has none
        assert_that(
            len(calls[0].prompts) > 1,
            "`classifier` was given the ticket, but no example replies.",
            "`message_history=EXAMPLE_TURNS` in `ask`. A small model imitates a form, but ignores a description of it.",
        )


@define_check(2, "Case, punctuation and spacing don't matter")
async def check_spelling_is_normalized(context: CheckContext) -> None:
    replies = [
        ("**Route:** Tech Support", "tech_support"),
        ('"tech-support".', "tech_support"),
        ("  CREATIVE!", "creative"),
        ("tech_support", "tech_support"),
    ]
    await assert_routes(context, replies, "Ignore letter case, and see `spelling`.")
    other_keys = [("Small talk.", "small-talk"), ("hr", "HR")]
    await assert_routes(context, other_keys, "Return the key as `routes` spells it.", ["small-talk", "HR"])


@define_check(2, "Only a whole key counts")
async def check_keys_are_whole(context: CheckContext) -> None:
    replies = [("Billing Dispute", "billing_dispute"), ("billing_dispute.", "billing_dispute"), ("Billing", "billing")]
    await assert_routes(context, replies, "Match the whole choice, so that a key inside another doesn't count.")
    replies = [("invalid\n", "invalid"), ("Valid", "valid"), ("non-technical", None), ("creatively", None)]
    await assert_routes(context, replies, "A letter or a hyphen next to a key makes it part of another word.")


@define_check(2, "Thoughts are not the answer")
async def check_thoughts_are_ignored(context: CheckContext) -> None:
    replies = [
        ("<reasoning>not a technical matter</reasoning><selection> Billing </selection>", "billing"),
        ("<reasoning>Creative?\nValid?</reasoning>\n<selection>\ntechnical\n</selection>", "technical"),
        ("<think>technical? no</think>creative", "creative"),
        ("technical? no</think>creative", "creative"),
        ("<think>It may be billing</think>", None),
    ]
    await assert_routes(context, replies, "Drop the thoughts first: see `THOUGHTS` and `END_OF_THOUGHTS`.")


@define_check(2, "JSON and fields are read")
async def check_fields_are_parsed(context: CheckContext) -> None:
    replies = [
        ('{"route": "billing"}', "billing"),
        ('```json\n{"route": "billing"}\n```', "billing"),
        ('```json\n{"route": "billing"}', "billing"),
        ("route: billing, confidence: 0.9", "billing"),
    ]
    await assert_routes(context, replies, "`FIELD` finds the value that follows a name such as `route`.")
    await assert_routes(context, [('{"billing": true}', "billing")], "`FLAG` finds a JSON key whose value is true.")


@define_check(2, "No key, or two, is no choice")
async def check_no_choice_is_none(context: CheckContext) -> None:
    replies = [(reply, None) for reply in ("biology", "[]", "", "billing or technical", "creative, valid")]
    await assert_routes(context, replies, "Return a key only if it is the whole choice.")
    replies = [("<selection>billing</selection> <selection>creative</selection>", None)]
    await assert_routes(context, replies, "Every stated choice must be the same key.")
    await assert_routes(context, [("account", None)], "Use the `routes` parameter, not the global `ROUTES`.")


@define_check(3, "The `[route]` line holds the model's reasoning")
async def check_reasoning_is_printed(context: CheckContext) -> None:
    line = get_route_line(await context.run_once(run_with_billing_reply))
    assert_that(
        "It mentions a lost receipt" in " ".join(line.split()) and "<" not in line,
        f"The reasoning was 'It mentions\\na lost receipt.', but the line was “{line}”.",
        "all of the reasoning on that line, without its tags.",
    )
    reasoning = context.get_symbol("reasoning_in")(
        "<reasoning>A lost receipt.</reasoning><selection>billing</selection>"
    )
    assert_that(
        "billing" not in reasoning,
        f"`reasoning_in` returned “{reasoning}”, which includes the selection.",
        "only the content of the <reasoning> tags.",
    )


@define_check(3, "A reply without reasoning still routes")
async def check_reasoning_is_optional(context: CheckContext) -> None:
    reasoning_in = context.get_symbol("reasoning_in")
    for reply in ("billing", ""):
        problem = (
            await context.call_function(lambda reply=reply: reasoning_in(reply), create_script(), may_crash=True)
        ).record.problem
        assert_that(
            not problem,
            f"For the reply {reply!r}, `reasoning_in` failed: {problem and problem.message}",
            "some text, even an empty one. Models leave tags out.",
        )


@define_check(4, "An unreadable reply takes the default, marked as a fallback")
async def check_fallback_is_marked(context: CheckContext) -> None:
    run = await run_with_reply(context, "I am sorry to hear that.")
    line = get_route_line(run)
    route = run.record.routes[0]
    assert_that(
        route.labels == ("general",) and route.fallback,
        f"The reply named no key, and the line was “{line}”.",
        "a line that begins `[route] general (fallback)`",
    )
    assert_that(
        format_stub_answer("general_expert") in run.record.text,
        f"`handle` gave “{run.record.text}”.",
        "the answer of `general_expert`.",
    )


@define_check(4, "A route that the model chose is not marked, and is followed")
async def check_choice_is_not_marked(context: CheckContext) -> None:
    for label, run in (
        ("billing", await context.run_once(run_with_billing_reply)),
        ("general", await run_with_reply(context, "general")),
    ):
        line = get_route_line(run)
        route = run.record.routes[0]
        assert_that(
            route.labels == (label,) and not route.fallback,
            f"The model chose {label}, and the line was “{line}”.",
            f"`[route] {label}`, with no mark.",
        )
        text = run.record.text
        assert_that(
            format_stub_answer(f"{label}_expert") in text,
            f"`handle` gave “{text}”.",
            f"the answer of `{label}_expert`.",
        )


@define_check(4, "A rejected key or an outage stays an error")
async def check_outage_propagates(context: CheckContext) -> None:
    await assert_errors_propagate(
        context, TICKET, agent="classifier", caught_type=OutputRetriesExceeded, location="`ask` in start/labels.py"
    )
