from enum import Enum

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from routelings.runner.events import ClassificationDetails
from routelings.runner.route_line import format_labels, parse_route

TRAVEL_CLASSIFICATION = ClassificationDetails(options=("weather", "booking", "general"))
deterministic = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("line", "labels", "reasoning", "fallback"),
    [
        ("[route] weather  asks about rain", ("weather",), "asks about rain", False),
        ("[route] weather", ("weather",), "", False),
        ("[route] weather,booking  both", ("weather", "booking"), "both", False),
        ('[route] "card, lost",general  odd label', ("card, lost", "general"), "odd label", False),
        ("[route] general (fallback)  not booking", ("general",), "not booking", True),
        ("[route] ?  weather or booking", (), "weather or booking", False),
        ("[route] ? weather or booking", (), "weather or booking", False),
        ("[route] human  unsure about booking", ("human",), "unsure about booking", False),
        ("  [ROUTE]: booking - a flight", ("booking",), "a flight", False),
        ("INFO:desk:[route] weather  rain", ("weather",), "rain", False),
        ("2026-05-04 10:00:00,123 [route] weather", ("weather",), "", False),
        ("2026-05-04 10:00:00.123 | INFO     | desk:handle:12 - [route] weather", ("weather",), "", False),
        ("[route] weather  INFO [route] booking", ("weather",), "INFO [route] booking", False),
        ("[route] Weather", ("weather",), "", False),
        ("[route] category=booking, not weather", ("booking",), "category=booking, not weather", False),
        ("[route] -> weather_expert", ("weather",), "-> weather_expert", False),
    ],
)
def test_route_line_is_parsed(line, labels, reasoning, fallback):
    route = parse_route(line, TRAVEL_CLASSIFICATION)
    assert (route.labels, route.reasoning, route.fallback) == (labels, reasoning, fallback)


@pytest.mark.parametrize(
    "line", ["", "weather", "Print a [route] line.", "[router] weather", "More info: [route] weather"]
)
def test_line_without_a_leading_marker_is_not_a_route(line):
    assert parse_route(line, TRAVEL_CLASSIFICATION) is None


@deterministic
@given(st.lists(st.text(), max_size=4), st.booleans())
def test_any_labels_round_trip(labels, fallback):
    fallback_marker = " (fallback)" if fallback else ""
    route = parse_route(f"[route] {format_labels(labels)}{fallback_marker}  because")
    assert (route.labels, route.fallback, route.reasoning) == (tuple(labels), fallback, "because")


@deterministic
@given(st.text(alphabet='ab"\\u0,? (fallback)\t'))
def test_any_text_after_the_marker_is_a_route(route_text):
    assert parse_route(f"[route] {route_text}", TRAVEL_CLASSIFICATION).line.endswith(route_text)


class Team(Enum):
    PAY = "billing"
    BUGS = "tech support"


@pytest.mark.parametrize(
    ("route_text", "labels", "reasoning"),
    [
        (f"{Team.PAY}  twice", ("billing",), "twice"),
        (f"{Team.BUGS},{Team.PAY}", ("tech support", "billing"), ""),
        ("billing dispute  a chargeback", ("billing dispute",), "a chargeback"),
        ("billing  dispute is not the word", ("billing",), "dispute is not the word"),
        ("Tech Support: a keyword", ("tech support",), "a keyword"),
        ("2FA / passwords (fallback)", ("2FA / passwords",), ""),
        ('billing,"billing dispute" both', ("billing", "billing dispute"), "both"),
        ("['tech support', 'billing']", ("tech support", "billing"), ""),
        ("billing, tech support  both", ("billing", "tech support"), "both"),
        ("billing, tech support is next", ("billing",), ", tech support is next"),
        ("billing page is down -> tech support", ("tech support",), "billing page is down -> tech support"),
        ("\x1b[1mbilling\x1b[0m  bold", ("billing",), "bold"),
        ("billings are late", ("billings",), "are late"),
    ],
)
def test_nonstandard_label_formats_are_normalized(route_text, labels, reasoning):
    known_labels = ["tech support", "2FA / passwords"]
    route = parse_route(
        f"[route] {route_text}", ClassificationDetails(options=("billing", "billing dispute")), known_labels
    )
    assert (route.labels, route.reasoning) == (labels, reasoning)
