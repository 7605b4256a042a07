import json
import string
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from routelings.models.matcher.parsed_prompt import ParsedPrompt
from routelings.models.matcher.prompt_parser import parse_prompt

LABELS = ["billing", "technical", "general"]
DETERMINISTIC_SETTINGS = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def parse_labels(prompt, labels=LABELS):
    return {entry.label: entry for entry in parse_prompt(prompt, labels).labels}


@pytest.mark.parametrize(
    "prompt",
    [
        "billing: refunds, invoices\ntechnical: bugs, crashes\ngeneral: anything else",
        "billing: refunds, invoices\r\ntechnical: bugs, crashes\r\ngeneral: anything else\r\n",
        "Use billing for refunds and invoices, technical for bugs and crashes, and general for the rest.",
        "Refunds and invoices go to billing, bugs or crashes to technical, everything else to general.",
        "Is it about refunds or invoices? Then billing. About bugs or crashes? Then technical. Otherwise general.",
        "Sort it into billing (refunds, invoices), technical (bugs, crashes) or general (all other questions).",
        "## Billing\n- refunds\n- invoices\n\n## Technical\n- bugs\n- crashes\n\n"
        "## General\nAll else.\n\n## Rules\nSmile.",
        '<c name="billing">refunds, invoices</c><c name="technical">bugs, crashes</c><general>the rest</general>',
        '{"billing": "refunds, invoices", "technical": "bugs, crashes", "general": "anything else"}',
        "refunds/invoices -> billing\nbugs/crashes -> technical\nnot billing or technical -> general",
        "Pick billing, technical or general. The first is for refunds and invoices, the second for bugs and\n"
        "crashes, the last for whatever doesn't fit.",
        "- general: anything else\n- technical: bugs, crashes\n- billing: refunds, invoices\nBe brief and polite.",
    ],
)
def test_every_style_parses_to_the_same_phrases(prompt):
    parsed = parse_labels(prompt)
    assert [phrase.lower() for phrase in parsed["billing"].phrases] == ["refunds", "invoices"]
    assert parsed["technical"].phrases == ("bugs", "crashes")
    assert parsed["general"].phrases == ()
    assert [label for label in parsed if parsed[label].catch_all] == ["general"]


def test_label_name_inside_example_or_description_is_not_an_anchor():
    parsed = parse_labels(
        'billing: refunds, e.g. "A technical fault charged me twice"\ntechnical: errors on the billing page'
    )
    assert parsed["billing"].examples == ("A technical fault charged me twice",)
    assert parsed["billing"].phrases == ("refunds",)
    assert parsed["technical"].phrases == ("errors on the billing page",)


@pytest.mark.parametrize(
    "text",
    [
        "opinions about the billing: what they like",
        "praise; billing is fine, technical (or not) too",
        "praise. Billing questions are welcome. Thanks in general.",
        "praise\n  - Billing is a joy\n  - technical",
    ],
)
def test_an_entry_keeps_its_text_and_examples_whichever_labels_it_names(text):
    prompt = f'- billing: refunds\n- technical: bugs\n- feedback: {text}\n  - "Lovely app"\n- general: jobs'
    parsed = parse_labels(prompt, [*LABELS, "feedback"])
    assert [parsed[label].phrases for label in LABELS] == [("refunds",), ("bugs",), ("jobs",)]
    assert parsed["feedback"].examples == ("Lovely app",)


def test_entry_can_assign_a_topic_to_another_label():
    parsed = parse_labels(
        "billing: refunds. Broken payment pages go to technical.\ntechnical: bugs\n  - single sign-on"
    )
    assert parsed["billing"].phrases == ("refunds",)
    assert parsed["technical"].phrases == ("Broken payment pages", "bugs", "single sign-on")


def test_negation_inside_a_topic_is_not_an_exclusion():
    parsed = parse_labels("billing: refunds (not failed uploads)\ntechnical: the app does not start")
    assert (parsed["billing"].phrases, parsed["billing"].exclusions) == (("refunds",), ("failed uploads",))
    assert parsed["technical"].phrases == ("app does not start",)


def test_ticket_is_a_topic_only_as_the_object_of_a_need():
    parsed = parse_labels(
        "If the user needs a ticket or a room, say booking. Send a ticket about rain to weather.",
        ["booking", "weather"],
    )
    assert (parsed["booking"].phrases, parsed["weather"].phrases) == (("ticket", "room"), ("rain",))


def test_verbs_share_their_object():
    assert parse_labels("billing: changing or cancelling a plan")["billing"].phrases == (
        "changing a plan",
        "cancelling a plan",
    )


@pytest.mark.parametrize(
    "billing",
    [
        "refunds and anything else about money",
        "refunds and other payment questions",
        "refunds when the size does not fit",
        "the REST API's prices",
        "unclear charges",
        '"Is there anything else to pay?"',
    ],
)
def test_words_that_only_resemble_a_catch_all_declare_none(billing):
    parsed = parse_labels(f"billing: {billing}\ntechnical: bugs\ngeneral: jobs")
    assert not any(entry.catch_all for entry in parsed.values())


def test_a_list_of_names_describes_nothing():
    assert parse_prompt("Classify it as billing, technical or general.", LABELS).undescribed_labels == LABELS


def test_parsed_prompt_round_trips_through_json():
    parsed_prompt = parse_prompt('billing: refunds, not bugs. "Where is my money?"\ngeneral: the rest', LABELS)
    assert ParsedPrompt.from_json(json.loads(json.dumps(parsed_prompt.to_json()))) == parsed_prompt


def format_example_prompt(examples):
    lines = ["Pick the single best route for the request."]
    for label, texts in examples.items():
        lines += [f"- {label}:", *(f"  - {json.dumps(text, ensure_ascii=False)}" for text in texts)]
    return "\n".join(lines)


def test_labels_may_contain_any_characters():
    labels = [
        'say "hi"',
        "a, b",
        "a",
        "A",
        "C++",
        "50%",
        "1",
        "12",
        "why?",
        "x: y",
        "<b>",
        "日本語",
        "it's",
        "no",
        "a.b",
        "(x)",
    ]
    examples = {label: (f'Example {index}: "no", a, b.', "yes") for index, label in enumerate(labels)}
    assert {
        label: entry.examples for label, entry in parse_labels(format_example_prompt(examples), labels).items()
    } == examples


@pytest.mark.slow
@DETERMINISTIC_SETTINGS
@given(
    st.dictionaries(
        st.text(string.ascii_letters + string.digits + string.punctuation + " é語", min_size=1, max_size=12)
        .map(lambda label: " ".join(label.split()))
        .filter(bool),
        st.lists(
            st.text(max_size=30).map(lambda text: f"Why is it {' '.join(text.split())} so?".replace("  ", " ")),
            min_size=1,
            max_size=3,
        ),
        min_size=1,
        max_size=5,
    )
)
def test_listed_examples_stay_with_their_label(examples):
    parsed = parse_labels(format_example_prompt(examples), list(examples))
    assert {label: entry.examples for label, entry in parsed.items()} == {
        label: tuple(dict.fromkeys(texts)) for label, texts in examples.items()
    }


FRAGMENTS = [*LABELS, "not", "or", "and", "if", "the first", "else", "->", "</", "Q:", "A:"]
FRAGMENTS += ["<billing>", "</billing>", '{"billing": ', "{'a': 1}", "}", "\n|-|-|\n", "not for", " go to "]
FRAGMENTS += ",.:?()\"'`<>#-|\x01\x03\x05\n 0"


@pytest.mark.slow
@DETERMINISTIC_SETTINGS
@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=40),
    st.sampled_from(["", " "]),
    st.lists(st.sampled_from(LABELS) | st.text(max_size=4), unique=True, max_size=4),
)
def test_arbitrary_prompt_parses_without_error(fragments, joint, labels):
    parsed_prompt = parse_prompt(joint.join(fragments), labels)
    assert [entry.label for entry in parsed_prompt.labels] == labels
    assert sum(entry.catch_all for entry in parsed_prompt.labels) <= 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "fragment",
    [
        "billing: refunds\n",
        "billing, ",
        "not billing or ",
        "a",
        " ",
        '"',
        "'a ",
        "<a ",
        "“",
        "(not ",
        "a? billing. ",
        "word and\n",
        "<a>",
        '{"a": ',
        "x, not y go to billing; ",
    ],
)
def test_parse_time_is_linear_in_prompt_length(fragment):
    def measure_cpu_seconds(size):
        started = time.process_time()
        parse_prompt("general: " + fragment * (size // len(fragment)), LABELS)
        return time.process_time() - started

    # A 10x input takes about 10x the time if parsing is linear, and 100x if it is quadratic.
    assert measure_cpu_seconds(100_000) < 40 * measure_cpu_seconds(10_000) + 0.2
