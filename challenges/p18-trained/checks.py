"""No check trains a classifier: each one passes in its own predictions, so that a save is checked at once."""

import math
from types import SimpleNamespace
from unittest.mock import AsyncMock, patch

from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings.course.check_api import CheckContext, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.stub_model import create_script

TICKET = "I was charged twice."
PREDICTED_ROUTE = "product"
THRESHOLD = 0.625

# Rows of (confidence, is_correct), the threshold for them, and the reason.
TARGET_PRECISION = 0.75
CANDIDATE_THRESHOLDS = (0.0, 0.25, 0.5, 0.75)
PREDICTION_SETS = [
    ([(0.3, False), (0.6, True), (0.9, True)], 0.5, "the lowest that reaches the target"),
    ([(0.1, True), (0.3, True), (0.6, False), (0.9, True)], 0.0, "because a precision equal to the target is enough"),
    ([(0.25, False), (0.5, True)], 0.5, "because a confidence equal to the threshold is accepted"),
    ([(0.3, True), (0.6, False)], 1.0, "because none reaches the target, and 0.75 accepts no prediction"),
]


def create_router(context: CheckContext, confidence: float):
    prediction = SimpleNamespace(route=PREDICTED_ROUTE, confidence=confidence)
    return context.get_symbol("Router")(SimpleNamespace(classify=AsyncMock(return_value=prediction)), THRESHOLD)


async def decide_with_opinion(context: CheckContext, confidence: float, opinion: str | None) -> tuple[object, int]:
    """Return the result of `decide_route`, and the number of second opinions that it requested."""
    asked_texts = []

    async def ask(text: str) -> str | None:
        asked_texts.append(text)
        return opinion

    function = context.get_symbol("decide_route")
    router = create_router(context, confidence)
    run = await context.call_function(lambda: function(router, TICKET, ask), create_script())
    assert_that(
        not run.calls,
        "`decide_route` called a model directly.",
        "only calls of its `ask` parameter, which the comparison replaces.",
    )
    for text in asked_texts:
        assert_that(text == TICKET, f"The second opinion was given “{text}”.", "the ticket, word for word.")
    return run.value, len(asked_texts)


@define_check(1, "Only the given rows are trained on")
async def check_no_leakage(context: CheckContext) -> None:
    rows = [context.get_symbol("Row")(f"Ticket {number}", "billing") for number in range(3)]
    trained_rows = []

    async def train_classifier(training_rows):
        trained_rows.extend(training_rows)
        return SimpleNamespace(out_of_fold=[SimpleNamespace(route="billing", confidence=0.99)] * len(trained_rows))

    with patch.object(context.router.module, "train_classifier", train_classifier):
        await context.call_symbol("train_router", rows)
    assert_that(
        trained_rows == rows,
        f"`train_router` was given {len(rows)} rows, and trained on {len(trained_rows)} with other tickets among them.",
        "exactly its `rows` parameter. Held-out rows are only for measuring.",
    )


@define_check(1, "The threshold is the lowest that reaches the target precision")
async def check_threshold_choice(context: CheckContext) -> None:
    for rows, expected_threshold, reason in PREDICTION_SETS:
        predictions = [context.get_symbol("ScoredPrediction")(*row) for row in rows]
        with patch.multiple(context.router.module, THRESHOLDS=CANDIDATE_THRESHOLDS, TARGET_PRECISION=TARGET_PRECISION):
            threshold = await context.call_symbol("choose_threshold", predictions)
        assert_that(
            threshold == expected_threshold,
            f"For the predictions {rows} and a target of {TARGET_PRECISION}, "
            f"it chose {threshold!r} from {CANDIDATE_THRESHOLDS}.",
            f"{expected_threshold}, {reason}.",
        )


@define_check(2, "A confident prediction costs no second opinion")
async def check_confident_prediction_is_kept(context: CheckContext) -> None:
    route, request_count = await decide_with_opinion(context, THRESHOLD, "account")
    scenario = "With a confidence equal to `router.threshold`"
    assert_that(request_count == 0, f"{scenario}, a second opinion was requested.", "a request only below it.")
    assert_that(route == PREDICTED_ROUTE, f"{scenario}, the route was {route!r}.", "the prediction's route.")


@define_check(2, "An unsure prediction is routed only if the second opinion agrees")
async def check_unsure_prediction_needs_agreement(context: CheckContext) -> None:
    for opinion, expected_route in (("account", None), (None, None), (PREDICTED_ROUTE, PREDICTED_ROUTE)):
        route, request_count = await decide_with_opinion(context, THRESHOLD - 0.01, opinion)
        assert_that(
            request_count == 1,
            f"Just below `router.threshold`, `ask` was awaited {request_count} times.",
            "once.",
        )
        assert_that(
            route == expected_route,
            f"With an unsure {PREDICTED_ROUTE!r} and the second opinion {opinion!r}, the route was {route!r}.",
            f"{expected_route!r}. Only agreement routes the ticket; anything else goes to a person.",
        )


@define_check(2, "A rejected key stays an error")
async def check_outage_propagates(context: CheckContext) -> None:
    with patch.object(context.router.module, "train_router", AsyncMock(return_value=create_router(context, 0.0))):
        await assert_errors_propagate(
            context,
            TICKET,
            agent="second_opinion",
            caught_type=OutputRetriesExceeded,
            location="`ask_second_opinion` and `decide_route` in start/trained.py",
        )


@define_check(3, "The drift is the total variation distance of the two mixes")
async def check_drift(context: CheckContext) -> None:
    for baseline, recent, expected_drift, reason in (
        ("aabb", "aaab", 0.25, "half of |0.5 - 0.75| + |0.5 - 0.25|"),
        ("ab", "aaabbb", 0.0, "because the shares are equal. Compare shares, not counts"),
        ("aa", "ab", 0.5, "because a route that is new counts too"),
        ("ab", "aa", 0.5, "because a route that has vanished counts too"),
        ("ab", "cd", 1.0, "because the mixes are disjoint. Sum the differences"),
    ):
        drift = await context.call_symbol("compute_drift", list(baseline), list(recent))
        assert_that(
            isinstance(drift, int | float) and math.isclose(drift, expected_drift, abs_tol=1e-9),
            f"For the baseline {list(baseline)} and the recent routes {list(recent)}, the drift was {drift!r}.",
            f"{expected_drift}, {reason}.",
        )


@define_check(4, "The gate names each route whose recall fell too far")
async def check_regressions(context: CheckContext) -> None:
    before = {"billing": 0.25, "account": 0.75, "general": 1.0}
    for after, expected_routes, reason in (
        ({"billing": 1.0, "account": 0.75, "general": 0.5}, ["general"], "A gain elsewhere does not make up for it."),
        ({"billing": 0.0, "account": 0.75, "general": 1.0}, [], "A drop equal to MAX_RECALL_DROP is accepted."),
        ({"billing": 0.5, "account": 0.25, "general": 0.5}, ["account", "general"], "Name every such route."),
        ({"account": 0.75}, ["general"], "A missing route has a recall of 0."),
    ):
        with patch.object(context.router.module, "MAX_RECALL_DROP", 0.25):
            routes = await context.call_symbol("find_regressions", before, after)
        assert_that(
            isinstance(routes, list | tuple | set) and sorted(routes) == expected_routes,
            f"From {before} to {after}, with MAX_RECALL_DROP 0.25, it returned {routes!r}.",
            f"{expected_routes}. {reason}",
        )
