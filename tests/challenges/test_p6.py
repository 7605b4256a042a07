import json
import re
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_ai.exceptions import ModelHTTPError, OutputRetriesExceeded
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter
from routelings.course.stub_model import create_script, format_stub_answer

from tests.support.references import load_reference, read_printed_routes, run_with_stubs
from tests.support.routers import run_router

KEYS = ["billing", "billing_dispute", "tech_support", "technical", "creative", "valid", "invalid"]
deterministic = settings(derandomize=True, database=None, deadline=None, max_examples=200)

REPLIES = {
    "billing": [
        "<reasoning>not a technical matter</reasoning><selection> Billing </selection>",
        '{"route": "billing"}',
        '```json\n{"route": "billing"}\n```',
        '```json\n{"route": "billing"}',
        "route: billing, confidence: 0.9",
        '{"reasoning": "sounds technical, but is a valid refund", "route": "billing", "valid": true}',
        '{\r\n  "route": "billing",\r\n  "reason": "technical only on the surface"\r\n}',
        "{'category': 'billing', 'runner_up': 'technical'}",
        '{"destination": "billing"}',
        "<selection>billing</selection><reasoning>Hardly technical.</reasoning>",
        "<reasoning>It looks technical\n<selection>billing",
        "<SELECTION>\n**billing**\n</SELECTION>",
        "<think><selection>technical</selection>? Wait.</think><selection>billing</selection>",
        "I should answer in <selection> tags.\n<selection>billing</selection>",
        "**Route**: `billing` | **Why:** a valid refund",
        "__billing__",
    ],
    "billing_dispute": ["Billing Dispute", "BILLING_DISPUTE", "billing\\_dispute", "BillingDispute", "billing‑dispute"],
    "tech_support": ["**Route:** Tech Support", '"tech-support".', "tech\xa0support"],
    "creative": [
        "<think>technical? no</think>creative",
        "technical? no</think>creative",
        "<thinking>valid</thinking>creative",
        "[THINK]\nRoute: valid\nOr rather not.[/THINK]creative",
        "<thought>Perhaps billing?</thought> Creative",
        "◁think▷Perhaps billing?◁/think▷creative",
        "<|channel|>analysis<|message|>Billing?<|end|><|start|>assistant<|channel|>final<|message|>creative",
        '{"topics": ["billing"], "route_name": "creative"}',
        '{"billing": false, "creative": true}',
    ],
    "invalid": ["invalid\n", "Invalid.\r\n"],
    None: [
        "non-technical",
        "non technical",
        "Not billing",
        "biology",
        "[]",
        "",
        " \n",
        "billing or technical",
        "billing/technical",
        "route: billing, technical",
        "- billing\n- technical",
        "Route:\n- billing\n- technical",
        "billing\nor technical",
        '{"route": ["billing", "technical"]}',
        '{"route": null, "reason": "perhaps billing"}',
        "<selection>refunds</selection> It is close to billing.",
        "<reasoning>billing</reasoning><selection></selection>",
        "<selection>billing</selection><selection>technical</selection>",
        "<think>It must be billing, since",
        "billing_refund",
        "Billing disputes",
        "technically",
        "I cannot find a valid route.",
        "I am unable to assist. Try our technical team.",
        "Delivery. The billing address was wrong.",
        '{"creative": false}',
        '{"billing": true, "technical": true}',
        '{"destination": "delivery", "input": "my billing address"}',
        '{"route": [\n"billing",\n"technical"]}',
        "Route: billing and payments",
        "The wrong route: billing",
        "[THINK]Route: billing",
        "<|channel|>analysis<|message|>Hm.\nRoute: billing",
        # A key inside other text is not a stated choice.
        "## Route\ntech_support",
        '["billing"]',
        "Route: billing (a technical cause is possible)",
        "Route: billing - the complaint is valid",
        "It may be technical.\nFinal answer: billing",
        "billing\n\nThe customer has a valid complaint.",
        "Sure! I would send this to billing.",
        "Not technical. Billing, I think.",
        "This isn’t technical but billing",
        "billing rather than technical",
        "Is it technical? No. It is billing.",
        "\ufeff1. Billing",
    ],
}

REPLY_FORMATS = [
    "{}",
    " {}.\r\n",
    '"{}"',
    "**{}**",
    "`{}`",
    "<selection>\n{}\n</selection>",
    '```json\n{{"route": "{}", "confidence": 0.8}}',
    "**Route:** {}",
    "route = {}; confidence = high",
]
word = st.text("bdgkpqvxz", min_size=3, max_size=6)  # no vowels, so never a word of the forms above
key_lists = st.lists(
    st.lists(word, min_size=1, max_size=3).map("_".join), min_size=2, max_size=8, unique_by=lambda k: k.replace("_", "")
)


@pytest.fixture(scope="module")
def router():
    return load_reference("p6")


@pytest.mark.parametrize(("route", "reply"), [(route, reply) for route in REPLIES for reply in REPLIES[route]])
def test_reply_is_parsed(router, route, reply):
    assert router.match_route(reply, KEYS) == route
    assert router.match_route(reply, KEYS[::-1]) == route


@pytest.mark.parametrize(
    ("reply", "keys", "route"),
    [
        ("Not spam.", ["spam", "not_spam"], "not_spam"),
        ("non-technical", ["technical", "non_technical"], "non_technical"),
        ("Route: C++", ["c", "c++", "c#"], "c++"),
        ("route: 12, confidence: 1", ["1", "2", "12"], "12"),
        ("RÜCKGABE!", ["rückgabe", "rechnung"], "rückgabe"),
        ("Billing", ["billing", "Billing"], "Billing"),
        ("axb", ["a.b"], None),
        ("billing", [], None),
    ],
)
def test_keys_with_special_characters_are_matched(router, reply, keys, route):
    assert router.match_route(reply, keys) == route


@pytest.mark.slow
@deterministic
@given(keys=key_lists, data=st.data())
def test_key_is_matched_in_any_spelling_and_format(router, keys, data):
    keys += [f"{keys[0]}_plus", f"in{keys[0]}"]
    key = data.draw(st.sampled_from(keys))
    convert_case = data.draw(st.sampled_from([str.lower, str.upper, str.title]))
    written = convert_case(key.replace("_", data.draw(st.sampled_from("_- "))))
    thoughts = data.draw(st.sampled_from(["", "<think>{}</think>", "{}</think>\n", "<reasoning>{}</reasoning>"]))
    reply = thoughts.format("\nroute: ".join(keys)) + data.draw(st.sampled_from(REPLY_FORMATS)).format(written)
    assert router.match_route(reply, keys) == key


@pytest.mark.slow
@deterministic
@given(keys=key_lists, form=st.sampled_from(REPLY_FORMATS), joint=st.sampled_from([" or ", ", ", " / ", " and "]))
def test_two_keys_return_none(router, keys, form, joint):
    assert router.match_route(form.format(joint.join(keys[:2])), keys) is None


@pytest.mark.slow
@deterministic
@given(key=st.sampled_from(KEYS), other=st.sampled_from(KEYS), first=st.booleans())
def test_only_route_field_of_json_object_is_used(router, key, other, first):
    fields = [("route", key), ("reasoning", f"Nearly {other}, all told")]
    assert router.match_route(json.dumps(dict(fields if first else fields[::-1])), KEYS) == key


@pytest.mark.slow
@deterministic
@given(reply=st.text(), keys=st.lists(st.text(min_size=1), max_size=4))
def test_arbitrary_text_returns_key_or_none_and_single_line_reasoning(router, reply, keys):
    assert router.match_route(reply, keys) in [*keys, None]
    assert len(router.reasoning_in(reply).splitlines()) <= 1


def test_parsing_time_is_not_quadratic(worker, workspace):
    """At this size a quadratic search takes minutes, and the worker would be stopped."""
    pieces = [
        " ",
        "\n",
        "-",
        ",",
        "a",
        "<",
        "<think>",
        "<think",
        "[THINK]",
        '"a',
        "</think",
        "<reasoning>",
        "<selection>",
        "route: ",
        "not ",
    ]
    source = (
        find_challenge("p6").reference
        + f"""
async def handle(query):
    for start in ("", "tech", "billing", "route:", "route: x"):
        reply = start + query * (150_000 // len(query)) + "?x"
        match_route(reply, {KEYS}), reasoning_in(reply)
    return "done"
"""
    )
    records = run_router(
        worker, workspace, workspace.root / "finish" / "labels.py", *pieces, source=source, timeout_seconds=20
    )
    assert [record.answer for record in records] == ["done"] * len(pieces)


async def test_samples_are_marked_and_skip_classifier(router, capsys):
    for ticket in router.SAMPLES:
        _, calls = await run_with_stubs(router.handle, ticket, create_script())
        assert "classifier" not in [call.agent for call in calls]
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("[route]")]
    assert [line.partition("  sample reply: ")[0] for line in lines] == [
        f"[route] {label}" for label in ("billing", "technical", "product", "general (fallback)")
    ]


async def test_starter_misparses_three_samples(capsys):
    starter_module = load_reference("p6", build_starter(find_challenge("p6")))
    for ticket in starter_module.SAMPLES:
        await run_with_stubs(starter_module.handle, ticket, create_script())
    assert read_printed_routes(capsys) == ["billing", "account", "technical", "billing"]


async def test_live_strategy_classifies_sample_tickets(router, capsys):
    _, calls = await run_with_stubs(partial(router.handle, strategy="live"), router.QUERIES[0], lambda call: "product")
    assert [call.agent for call in calls] == ["classifier", "product_expert"]
    assert "sample" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "reply", ["", OutputRetriesExceeded("invalid", None, 1, "validation_error"), "Hm.\n[route] nowhere"]
)
async def test_invalid_reply_is_marked_as_fallback(router, capsys, reply):
    def script(call):
        if call.agent == "classifier" and isinstance(reply, Exception):
            raise reply
        return reply if call.agent == "classifier" else format_stub_answer(call.agent)

    answer, _ = await run_with_stubs(router.handle, "Help", script)
    assert (answer, read_printed_routes(capsys)) == (format_stub_answer("general_expert"), ["general*"])


async def test_authentication_error_propagates(router):
    def script(call):
        if call.agent == "classifier":
            raise ModelHTTPError(401, call.spec)
        return format_stub_answer(call.agent)

    with pytest.raises(ModelHTTPError):
        await run_with_stubs(router.handle, "Help", script)


def test_live_reply_has_both_tags_only_in_reference(run_live, router):
    starter, reference = run_live("p6", router.QUERIES[-1])
    assert router.QUERIES[-1] not in router.SAMPLES
    assert "<selection>" not in starter[0].request_spans[0].reply
    assert re.search(r"(?s)<reasoning>.+</reasoning>\s*<selection>\w+</selection>", reference[0].request_spans[0].reply)
    assert not reference[0].routes[0].fallback
