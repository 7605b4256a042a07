from typing import Literal

import numpy as np
import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.test import TestModel
from routelings.classifier.email_cleanup import MAX_MESSAGE_CHARACTERS
from routelings.models.matcher.calibration import Calibrator
from routelings.models.matcher.model import MatcherModel
from routelings.models.matcher.multi_label import choose_labels
from routelings.models.matcher.parsed_prompt import ParsedLabel, ParsedPrompt
from routelings.models.matcher.query import prepare_query
from routelings.models.matcher.scoring import LabelScorer
from routelings.models.matcher.single_label import choose_label

pytestmark = pytest.mark.slow  # loads the encoder

PHRASES = {
    "pharmacy": ("prescriptions", "medication", "refills"),
    "appointments": ("scheduling a visit", "cancelling an appointment"),
    "payments": ("invoices", "insurance claims", "reimbursement"),
}
PROMPT = "\n".join([*(f"{label}: {', '.join(texts)}" for label, texts in PHRASES.items()), "other: anything else"])
BACKGROUND = [
    f"Last {season} {person} {event}."
    for season in ("spring", "summer", "autumn", "winter")
    for person in ("my sister", "our neighbour", "an old friend", "the whole family")
    for event in ("painted the fence green", "walked along the river", "baked far too much bread", "sang in a choir")
]


class Triage(BaseModel):
    label: Literal["pharmacy", "appointments", "payments", "other"]
    reasoning: str


def build_scorer(labels, *extra_entries):
    entries = [ParsedLabel(label=label, phrases=PHRASES[label]) for label in labels]
    return LabelScorer(ParsedPrompt(labels=(*entries, *extra_entries)))


@pytest.fixture(scope="module")
def scorer():
    return build_scorer(PHRASES, ParsedLabel(label="other", catch_all=True))


@pytest.fixture
def agent():
    return Agent(MatcherModel(TestModel()), output_type=Triage, instructions=PROMPT)


def build_history(*turns):
    return [
        message
        for text, reply in turns
        for message in (ModelRequest([UserPromptPart(text)]), ModelResponse([TextPart(reply)]))
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I lost my perscription", "I lost my prescription"),
        ("Invoce is missing", "invoice is missing"),
        ("book an appointmment", "book an appointment"),
        ("my insuramce changed", "my insurance changed"),
        ("I ran out of pilsl", "I ran out of pills"),  # in the vocabulary, not in the prompt
    ],
)
def test_typo_is_corrected(scorer, text, expected):
    assert prepare_query(scorer, text).text == expected


@pytest.mark.parametrize("text", ["Is the wifi free?", "Is the medication vegan?", "Ask Dr Okafor about my refills"])
def test_valid_word_outside_the_vocabulary_is_unchanged(scorer, text):
    assert prepare_query(scorer, text).text == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don't need a prescription refill, I only want to come in on Monday for a visit", "appointments"),
        ("This is not about my medication or prescriptions. Why was I charged so much?", "payments"),
        ("No issues with the insurance claim or invoice, but I ran out of pills", "pharmacy"),
        ("The insurance invoice is fine. Can I get more antibiotics?", "pharmacy"),
        ("I'm not asking about an appointment, where can I park my bicycle?", "other"),
    ],
)
def test_dismissed_topic_is_not_selected(scorer, text, expected):
    assert choose_labels(scorer, text).labels == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I did not get my reimbursement, please look into it", "payments"),
        ("My prescription isn't ready. What is going on?", "pharmacy"),
        ("I don't want this appointment, please sort it out", "appointments"),
        ("I don't need the medication anymore, just take it off the list", "pharmacy"),
    ],
)
def test_negated_complaint_keeps_its_topic(scorer, text, expected):
    assert choose_label(scorer, text).labels == [expected]


@pytest.mark.parametrize("text", ["", "!!!", "90210", "🙃", "jj", "qwfp 77 zxcv"])
def test_noise_goes_to_the_catch_all_or_has_no_confidence(scorer, text):
    assert choose_labels(scorer, text).labels == ["other"]
    without_catch_all = build_scorer(["pharmacy", "payments"])
    assert choose_label(without_catch_all, text).confidence == 0
    assert choose_label(without_catch_all, text, optional=True).labels == []


def test_code_in_the_prompt_is_not_noise():
    scorer = build_scorer(PHRASES, ParsedLabel(label="portal", phrases=("HTTP 502", "SSL errors")))
    assert [choose_label(scorer, text).labels for text in ("502", "ssl")] == [["portal"], ["portal"]]


@pytest.mark.parametrize("text", ["Does it come with a spoon?", "Can I bring my son?", "are you certain?", "48213"])
async def test_follow_up_keeps_the_route(agent, text):
    assert (await agent.run(text)).output.label != "payments"
    history = build_history(("Please resend my invoice", "payments"))
    assert (await agent.run(text, message_history=history)).output.label == "payments"


@pytest.mark.parametrize("middle_turn", [("ok, thanks!", "other"), ("and for my wife?", "Yes, that is possible.")])
async def test_follow_up_keeps_the_route_of_an_earlier_turn(agent, middle_turn):
    history = build_history(("I need a refill of my medication", "It is ready now."), middle_turn)
    assert (await agent.run("and next month?", message_history=history)).output.label == "pharmacy"


@pytest.mark.parametrize("text", ["Who won the football match?", "Is there a museum in Leeds?"])
async def test_unrelated_question_leaves_the_route(agent, text):
    history = build_history(("Please resend my invoice", "payments"))
    assert (await agent.run(text, message_history=history)).output.label == "other"


@pytest.mark.parametrize("position", [0, 0.3, 0.5, 1])
def test_request_is_found_anywhere_in_3000_words(scorer, position):
    sentences = BACKGROUND * 6
    sentences.insert(int(position * len(sentences)), "My tablets have run out and I need more of them.")
    choice = choose_label(scorer, " ".join(sentences))
    assert (choice.labels, choice.warning) == (["pharmacy"], "")


def test_long_text_without_a_request_goes_to_the_catch_all(scorer):
    assert choose_label(scorer, " ".join(BACKGROUND * 6)).labels == ["other"]


def test_second_request_is_found_in_the_middle_of_a_long_text(scorer):
    sentences = ["Please refill my prescription.", *BACKGROUND, "Also, my invoice is wrong.", *BACKGROUND]
    assert set(choose_labels(scorer, " ".join(sentences)).labels) == {"pharmacy", "payments"}


async def test_truncation_is_reported(agent):
    text = ("Please resend my invoice. " * 2000)[:MAX_MESSAGE_CHARACTERS]
    assert "truncation" not in (await agent.run(text)).response.provider_details
    result = await agent.run(f"{text}.")
    expected = "truncated: read only the first and last 20,000 of 40,001 characters"
    assert result.response.provider_details["truncation"] == expected
    assert result.output.reasoning.startswith(expected)


def test_same_margin_gives_less_confidence_for_broad_labels():
    def compute_confidence(*example_groups):
        entries = [ParsedLabel(label=str(index), examples=group) for index, group in enumerate(example_groups)]
        scores = np.array([0.4, 0.3])
        return LabelScorer(ParsedPrompt(labels=tuple(entries))).compute_probabilities(scores)[0]

    narrow = compute_confidence(("My bill", "The bill", "A bill"), ("My pills", "The pills", "Some pills"))
    broad = compute_confidence(("My bill", "A red kite", "Jazz chords"), ("My pills", "Roman roads", "Goat cheese"))
    assert 0.5 < broad < narrow - 0.02


@pytest.mark.parametrize("scores", [(0.2, -0.1), (0.2, -0.1, -0.2)])
def test_low_top_score_limits_confidence_for_any_margin(scores):
    scorer = build_scorer(list(PHRASES)[: len(scores)])
    probabilities = scorer.compute_probabilities(np.array(scores))
    assert probabilities[0] == pytest.approx(0.55)
    assert probabilities[0] > probabilities[1] >= probabilities[-1] > 0
    assert sum(probabilities) == pytest.approx(1)
    assert scorer.compute_probabilities(np.array(scores) + 0.2)[0] > 0.95


def test_low_top_score_does_not_limit_confidence_in_the_catch_all(scorer):
    assert scorer.compute_probabilities(np.array([0, 0, 0, 0.2]), is_fallback=True)[-1] > 0.9


def test_many_labels_with_examples_have_a_constant_temperature():
    calibrator = Calibrator([np.eye(5, dtype=np.float32)] * 40, [5] * 40, 40)
    temperatures = [calibrator.compute_temperature(score, is_fallback=False) for score in (0.2, 0.8)]
    assert temperatures == pytest.approx([0.045, 0.045])
