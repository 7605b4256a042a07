from collections import Counter

import pytest

from tests.support.references import load_reference


@pytest.fixture(scope="module")
def desk():
    return load_reference("p4")


@pytest.fixture(scope="module")
def tickets(desk):
    return desk.worlds.TICKETS + desk.worlds.FEEDBACK_TICKETS


def contains_fact(text, fact):
    return any(wording in text.lower() for wording in fact.split("|"))


def test_tickets_cover_every_route_and_kind(desk, tickets):
    plain = Counter(ticket.routes[0] for ticket in tickets if ticket.kind == "plain")
    assert all(plain[label] >= 3 for label in desk.ROUTES)
    assert {ticket.kind for ticket in tickets} == {"plain", "ambiguous", "off-topic", "multi-topic"}


def test_facts_occur_in_policies_but_not_in_ticket_text(desk, tickets):
    for ticket in tickets:
        policies = " ".join(desk.POLICIES[label] for label in ticket.routes)
        for fact in ticket.facts:
            assert contains_fact(policies, fact), (ticket.subject, fact)
            assert not contains_fact(ticket.text, fact), (ticket.subject, fact)


def test_example_is_escaped_to_one_line(desk):
    menu = desk.worlds.describe({"a": "first", "b": "second"}, {"a": ['say "hé"\n- b: no']})
    assert menu.splitlines() == ["- a: first", '  - "say \\"hé\\"\\n- b: no"', "- b: second"]
