import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from routelings.classifier.email_cleanup import extract_message_body
from routelings.models.matcher.clauses import split_clauses, split_tasks
from routelings.models.matcher.phrases import extract_phrases


@pytest.mark.parametrize(
    "expected",
    [
        ["Mow the lawn", "tell me what to plant", "suggest some tools."],
        ["I moved in May. Is the soil good?", "what grows here?"],
        ["Find a shed with a window and a door."],
        ["I want apples, pears and plums."],
    ],
)
def test_a_request_splits_where_another_begins(expected):
    assert split_tasks(", and ".join(expected).replace("?, and", "? And")) == expected


def test_lists_split_by_item():
    assert split_tasks("1. seeds for June 2. a cheap hose") == ["seeds for June", "a cheap hose"]
    assert split_tasks("To do:\n- seeds\n- a hose") == ["To do: seeds", "a hose"]
    assert split_tasks("I need a hose, some seeds and a spade") == [
        "I need a hose",
        "I need some seeds",
        "I need a spade",
    ]


def test_email_is_reduced_to_subject_and_body():
    email = (
        "Subject: Re: Leak\r\n\r\nDear team,\r\n\r\nThe hose that I bought from you\r\nleaks at the tap.\r\n\r\n"
        "Kind regards,\r\nJo\r\njo@example.com\r\n\r\n-----Original Message-----\r\nYour invoice is attached."
    )
    assert extract_message_body(email) == "Leak\nThe hose that I bought from you leaks at the tap."


def test_forward_without_a_body_uses_the_quoted_text():
    assert "The hose leaks." in extract_message_body("See below.\n\n> The hose leaks.")


def test_greeting_only_message_is_unchanged():
    assert extract_message_body("Hello there!") == "Hello there!"


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(
        st.sampled_from(["and", ",", "?", "1.", "2.", "-", "\n", "I need", "a", "then", ">"]) | st.text(max_size=3)
    )
)
def test_arbitrary_text_splits_into_non_empty_clauses(words):
    text = " ".join(words)
    assert all(clause.strip() for clause in split_clauses(extract_message_body(text)))
    assert split_tasks(text)


def test_contraction_is_not_split():
    phrases = extract_phrases("can't log in, can’t print")
    assert [phrase.split()[0] for phrase in phrases] == ["can't", "can’t"]
