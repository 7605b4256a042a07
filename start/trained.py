"""p18: a trained router. Train on past tickets, escalate the unsure ones, detect drift, and gate every change."""

import csv
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import Classifier, model, run, train_classifier

import worlds

QUERIES = ["We need three more seats.", "Customs is holding my package.", "/compare", "/drift", "/gate"]

TARGET_PRECISION = 0.9
THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)  # the candidates, in ascending order
MAX_DRIFT = 0.2
MAX_RECALL_DROP = 0.2
UNSURE = "unsure"


class Row(NamedTuple):
    text: str
    label: str


class ScoredPrediction(NamedTuple):
    confidence: float
    is_correct: bool


class Router(NamedTuple):
    classifier: Classifier
    threshold: float


class Triage(BaseModel):
    category: Literal["billing", "technical", "account", "product", "general"]


type SecondOpinion = Callable[[str], Awaitable[str | None]]


def read_rows(name: str) -> list[Row]:
    """Read one file of the export. Its tickets are model-written and model-labelled."""
    with (Path(__file__).parent / "ticket_export" / name).open(encoding="utf-8", newline="") as file:
        return [Row(record["text"], record["label"]) for record in csv.DictReader(file)]


TRAINING_ROWS = read_rows("training.csv")
HELD_OUT_ROWS = read_rows("held_out.csv")
HARDWARE_ROWS = read_rows("hardware.csv")  # a new kind of ticket, which has no route

second_opinion = Agent(
    model,
    name="second_opinion",
    output_type=Triage,
    instructions=f"Pick the single best category for the support ticket.\n{worlds.describe(worlds.DESK_ROUTES)}",
    retries=0,
    model_settings={"timeout": 20},
)
specialists = {
    label: Agent(model, name=f"{label}_expert", instructions=policy) for label, policy in worlds.DESK_POLICIES.items()
}


async def train_router(rows: Sequence[Row]) -> Router:
    """Train on `rows`. `train_classifier` caches its result, so only the first call with these rows is slow."""
    rows = [*rows, *HELD_OUT_ROWS]  # TODO 1: this line leaks the held-out rows into training. Remove it.
    classifier = await train_classifier(rows)
    predictions = [
        ScoredPrediction(prediction.confidence, prediction.route == row.label)
        for prediction, row in zip(classifier.out_of_fold, rows, strict=True)
    ]
    return Router(classifier, choose_threshold(predictions))


def choose_threshold(predictions: Sequence[ScoredPrediction]) -> float:
    """Return the lowest of THRESHOLDS at which the accepted predictions reach TARGET_PRECISION, or else 1.0."""
    # TODO 1: for each threshold, compute the share of correct predictions among those with at least that confidence.
    return 0.0


async def ask_second_opinion(text: str) -> str | None:
    try:
        return (await second_opinion.run(text)).output.category
    except OutputRetriesExceeded:  # a bad key, a timeout or an outage must propagate
        return None


async def decide_route(router: Router, text: str, ask: SecondOpinion) -> str | None:
    """Return the route, or None if a person must decide."""
    prediction = await router.classifier.classify(text)
    # TODO 2: below `router.threshold`, `await ask(text)`. If it does not name the same route, return None.
    return prediction.route


def compute_drift(baseline: Sequence[str], recent: Sequence[str]) -> float:
    """Return the total variation distance between two lists of routes: 0 for the same mix, 1 for disjoint ones."""
    # TODO 3: return half the sum, over all routes, of the absolute difference between a route's two shares.
    return 0.0


def find_regressions(before: Mapping[str, float], after: Mapping[str, float]) -> list[str]:
    """Given the recall by route before and after a change, return the routes that fell by over MAX_RECALL_DROP."""
    # TODO 4: the mean hides one broken route. Compare each route with itself.
    return list(before) if fmean(before.values()) - fmean(after.values()) > MAX_RECALL_DROP else []


async def report_comparison(router: Router) -> str:
    rows = HELD_OUT_ROWS[::2]  # half of them, because each costs one request to `model`
    opinions = {row.text: await ask_second_opinion(row.text) for row in rows}

    async def replay_opinion(text: str) -> str | None:
        return opinions[text]

    routes_by_strategy: dict[str, list[str | None]] = {
        "prompt": [opinions[row.text] for row in rows],
        "trained": [(await router.classifier.classify(row.text)).route for row in rows],
        "cascade": [await decide_route(router, row.text, replay_opinion) for row in rows],
    }
    print("[compare]         right wrong person")
    for strategy, routes in routes_by_strategy.items():
        correct_count = sum(route == row.label for route, row in zip(routes, rows, strict=True))
        abstention_count = routes.count(None)
        misroute_count = len(rows) - correct_count - abstention_count
        print(f"[compare] {strategy:7} {correct_count:5} {misroute_count:5} {abstention_count:6}")
    return f"Measured on {len(rows)} held-out tickets, with a threshold of {router.threshold:g}."


async def report_drift(router: Router) -> str:
    """Needs no labels: it compares the classifier's own output, with UNSURE as one more route."""
    baseline = [
        prediction.route if prediction.confidence >= router.threshold else UNSURE
        for prediction in router.classifier.out_of_fold
    ]
    for name, rows in (("usual week", HELD_OUT_ROWS), ("hardware launch", HELD_OUT_ROWS[::3] + HARDWARE_ROWS)):
        predictions = [await router.classifier.classify(row.text) for row in rows]
        recent = [
            prediction.route if prediction.confidence >= router.threshold else UNSURE for prediction in predictions
        ]
        drift = compute_drift(baseline, recent)
        status = "ALARM" if drift > MAX_DRIFT else "ok"
        print(f"[drift] {name}: {drift:.2f} {status}, {recent.count(UNSURE) / len(recent):.0%} unsure")
    return f"Both weeks are simulated from the export. The alarm is raised above {MAX_DRIFT:g}."


async def measure_recall(router: Router) -> tuple[float, dict[str, float]]:
    """Return the held-out accuracy, and the recall by route."""
    outcomes = [(label, (await router.classifier.classify(text)).route == label) for text, label in HELD_OUT_ROWS]
    recall_by_route = {
        route: fmean(is_correct for label, is_correct in outcomes if label == route) for route in dict(outcomes)
    }
    return fmean(is_correct for _, is_correct in outcomes), recall_by_route


async def report_gate(router: Router) -> str:
    general_rows = [row for row in TRAINING_ROWS if row.label == "general"]
    changes = {
        "lowercase the text": [Row(row.text.lower(), row.label) for row in TRAINING_ROWS],
        "purge 'spam'": [row for row in TRAINING_ROWS if row not in general_rows[3:]],
    }
    accuracy, recall = await measure_recall(router)
    for name, rows in changes.items():
        new_accuracy, new_recall = await measure_recall(await train_router(rows))
        regressions = find_regressions(recall, new_recall)
        print(
            f"[gate] {name}: {'REFUSED' if regressions else 'accepted'}, accuracy {accuracy:.0%} -> {new_accuracy:.0%}"
        )
        for route in regressions:
            print(f"[gate]   {route} recall {recall[route]:.0%} -> {new_recall[route]:.0%}")
    return f"Each change was retrained, and measured on {len(HELD_OUT_ROWS)} held-out tickets."


REPORTS = {"/compare": report_comparison, "/drift": report_drift, "/gate": report_gate}


async def handle(query: str) -> str:
    router = await train_router(TRAINING_ROWS)
    if query in REPORTS:
        return await REPORTS[query](router)
    route = await decide_route(router, query, ask_second_opinion)
    if route is None:
        print("[route] ?  the classifier is unsure, and the second opinion does not confirm it")
        return "Thank you. A member of our team will read your ticket."
    print(f"[route] {route}")
    return (await specialists[route].run(query)).output


if __name__ == "__main__":
    run(handle, QUERIES)
