"""p15: a semantic router from embeddings. The nearest centroid is the route, unless even that one is too far away."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_ai import Agent, Embedder
from routelings import embedding_model, model, run

import desk_validation
import worlds

QUERIES = [
    "You took the money twice in June.",
    "Can I show my tasks on a timeline?",
    "What is a good recipe for mushroom risotto?",
]

# No "general" route: off-topic queries have no topic in common, so they have no useful centroid.
EXAMPLES = {label: texts for label, texts in worlds.DESK_EXAMPLES.items() if label != "general"}
THRESHOLDS = (0.0, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)  # the candidates, in ascending order

type Vector = NDArray[np.float64]


class Match(NamedTuple):
    label: str
    similarity: float


class ValidationResult(NamedTuple):
    match: Match
    expected: str | None  # None: out of scope


class Index(NamedTuple):
    centroids: dict[str, Vector]
    threshold: float


embedder = Embedder(embedding_model)
specialists = {
    label: Agent(model, name=f"{label}_expert", instructions=worlds.DESK_POLICIES[label]) for label in EXAMPLES
}


async def embed_texts(texts: Sequence[str]) -> list[Vector]:
    """Return one unit vector for each text. Tickets are compared with tickets, so all are embedded as queries."""
    return [normalize_vector(np.array(values)) for values in (await embedder.embed_query(texts)).embeddings]


def normalize_vector(vector: Vector) -> Vector:
    return vector / np.linalg.norm(vector)


def compute_centroid(vectors: Sequence[Vector]) -> Vector:
    """Return the unit vector in the mean direction of `vectors`."""
    # TODO 1: average all the vectors, and scale the result to length 1.
    return vectors[0]


def find_nearest(vector: Vector, centroids: Mapping[str, Vector]) -> Match:
    """Return the label whose centroid has the highest cosine similarity to `vector`. All are unit vectors."""
    # TODO 2: compare `vector` with every centroid, and return the most similar one.
    label, centroid = next(iter(centroids.items()))
    return Match(label, float(vector @ centroid))


def choose_threshold(results: Sequence[ValidationResult]) -> float:
    """Return the lowest of THRESHOLDS with the most correct outcomes. Rejecting an out-of-scope row is correct."""

    # TODO 3: count the correct outcomes of `results` at each of THRESHOLDS, and return the best threshold.
    return THRESHOLDS[0]


def print_validation_table(results: Sequence[ValidationResult], chosen_threshold: float) -> None:
    print("[validation] threshold coverage accuracy")
    for threshold in THRESHOLDS:
        if correct_flags := [match.label == expected for match, expected in results if match.similarity >= threshold]:
            coverage = len(correct_flags) / len(results)
            marker = " *" if threshold == chosen_threshold else ""
            print(f"[validation] {threshold:9.2f} {coverage:8.0%} {np.mean(correct_flags):8.0%}{marker}")


async def build_index() -> Index:
    centroids = {label: compute_centroid(await embed_texts(texts)) for label, texts in EXAMPLES.items()}
    vectors = await embed_texts([text for text, _ in desk_validation.ROWS])
    results = [
        ValidationResult(find_nearest(vector, centroids), expected)
        for vector, (_, expected) in zip(vectors, desk_validation.ROWS, strict=True)
    ]
    threshold = choose_threshold(results)
    print_validation_table(results, threshold)
    return Index(centroids, threshold)


cached_index: Index | None = None
index_lock = asyncio.Lock()


async def get_index() -> Index:
    """Build the index on first use, once for any number of concurrent queries."""
    global cached_index
    async with index_lock:
        cached_index = cached_index or await build_index()
    return cached_index


async def handle(query: str) -> str:
    index = await get_index()
    (vector,) = await embed_texts([query])
    match = find_nearest(vector, index.centroids)

    # TODO 4: below `index.threshold`, print "[route] ?" and return a reply that says what the desk can help with.

    print(f"[route] {match.label}  cosine similarity {match.similarity:.2f}")
    return (await specialists[match.label].run(query)).output


if __name__ == "__main__":
    run(handle, QUERIES)
