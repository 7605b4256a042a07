"""Sample tickets: the support desk's demo tickets, and a router's QUERIES."""

import runpy
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from routelings.course.catalog import get_demo_tickets_path


class SampleTicket(NamedTuple):
    title: str
    text: str
    tag: str = ""  # the expected route, or the kind of edge case


@cache
def load_desk_tickets() -> list[SampleTicket]:
    namespace = runpy.run_path(str(get_demo_tickets_path()))
    return [
        SampleTicket(ticket.subject, ticket.text, ticket.routes[0] if ticket.kind == "plain" else ticket.kind)
        for ticket in (*namespace["TICKETS"], *namespace["FEEDBACK_TICKETS"])
    ]


def group_sample_tickets(queries: Sequence[str], routes: Collection[str]) -> dict[str, list[SampleTicket]]:
    """Return the tickets by heading. The demo tickets come first if `routes` are a support desk's."""
    desk = load_desk_tickets()
    desk_texts = {ticket.text for ticket in desk}
    query_tickets = [
        SampleTicket(query, query) for query in dict.fromkeys(queries) if query not in desk_texts and query.strip()
    ]
    groups = [("Support desk", desk), ("The file's QUERIES", query_tickets)]
    is_desk = len({ticket.tag for ticket in desk}.intersection(routes)) > 2
    return {heading: group for heading, group in (groups if is_desk else groups[::-1]) if group}
