import pytest
from routelings.models.local.sentence_filter import SentenceFilter


def filter_text(text, chunk_size, *, soft_limit=10_000, is_truncated=False, banned_prefixes=()):
    sentence_filter = SentenceFilter(banned_prefixes)
    output = ""
    for start in range(0, len(text), chunk_size):
        if not sentence_filter.is_finished:
            output += sentence_filter.feed_text(text[start : start + chunk_size], past_soft_limit=start >= soft_limit)
    return output + sentence_filter.flush_buffer(is_truncated=is_truncated)


@pytest.fixture(params=[1, 2, 5])
def chunk_size(request):
    return request.param


@pytest.mark.parametrize(
    "text",
    [
        "Yes",
        "42",
        "See Dr. Lee at 3.30 p.m. today. Then rest!",
        "Try this:\n\n1. Open the app.\n2. Open the app again.\n\nDone",
        "```python\nif a:\n    pass\nif b:\n    pass\n```",
        "Pack a coat for the rain. Pack a coat for the snow.",
    ],
)
def test_reply_without_repeats_is_unchanged(text, chunk_size):
    assert filter_text(f" {text}\n", chunk_size) == text


def test_reply_stops_before_a_repeated_sentence(chunk_size):
    assert filter_text("1. Check the log file.\n2. Wait.\n3. Check the log file.\n4. Go on", chunk_size).endswith(
        "2. Wait."
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is warm there. It is dry.", "It is warm there."),
        ("Visit St. Peter's early. It is busy.", "Visit St. Peter's early."),
        ("Do as follows:\n1. Log in.\n2. Pay.", "Do as follows:\n1. Log in."),
        ("```\nfirst line\nsecond line\n```\nMore words.", "```\nfirst line\nsecond line\n```"),
    ],
)
def test_soft_limit_stops_at_a_sentence_boundary(text, expected, chunk_size):
    assert filter_text(text, chunk_size, soft_limit=5) == expected


def test_truncated_sentence_ends_with_an_ellipsis(chunk_size):
    assert filter_text("It is warm. Bring a", chunk_size, is_truncated=True) == "It is warm. Bring a…"
    assert filter_text("It is warm.", chunk_size, is_truncated=True) == "It is warm."


def test_banned_prefix_suppresses_the_reply(chunk_size):
    prefixes = ["Reset mail. I have"]
    assert filter_text("Reset mail\nI have asked twice.", chunk_size, banned_prefixes=prefixes) == ""
    assert (
        filter_text("Reset mail may be in spam.", chunk_size, banned_prefixes=prefixes) == "Reset mail may be in spam."
    )
    assert filter_text("Reset", chunk_size, banned_prefixes=prefixes) == "Reset"
