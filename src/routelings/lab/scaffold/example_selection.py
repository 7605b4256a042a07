"""Select representative examples for each route. Runs in the worker, with the matcher's encoder."""

import asyncio
from collections.abc import Sequence

import numpy as np
from routelings.classifier.encoder import MAX_TOKENS, Vectors
from routelings.lab.scaffold.examples import format_example
from routelings.lab.scaffold.job import ExampleSelection, SelectExamplesJob, SelectionProgress
from routelings.models.matcher.encoder import embed_text, fits_context
from routelings.runner.events import EventHandler

_REDUNDANCY_WEIGHT = 0.05  # penalty for similarity to an example that is already selected
_PASS_COUNT = 3


async def select_route_examples(job: SelectExamplesJob, emit: EventHandler) -> ExampleSelection:
    indices: dict[str, list[int]] = {}
    for label, texts in job.candidates.items():
        indices[label] = await asyncio.to_thread(select_examples, texts, job.example_count)
        emit(SelectionProgress(len(indices), len(job.candidates)))
    long_text_count = await asyncio.to_thread(sum, (not fits_context(text) for text in job.longest_texts))
    return ExampleSelection(indices=indices, long_text_count=long_text_count, max_tokens=MAX_TOKENS)


def select_examples(texts: Sequence[str], example_count: int) -> list[int]:
    if len(texts) <= example_count:
        return list(range(len(texts)))
    # The classifier receives requests unmodified, but examples masked and truncated.
    requests = np.stack([embed_text(text) for text in texts])
    candidates = np.stack([embed_text(format_example(text)) for text in texts])
    return select_representatives(candidates, requests, example_count)


def select_representatives(candidates: Vectors, requests: Vectors, example_count: int) -> list[int]:
    """Maximize similarity to the requests' centroid plus coverage of the requests, minus redundancy.

    The first pass is greedy. Each later pass reselects each index, given the others.
    """
    similarities = candidates @ requests.T
    centroid = requests.mean(axis=0) / np.linalg.norm(requests.mean(axis=0))

    def find_best_candidate(other_indices: list[int]) -> int:
        sums = candidates[other_indices].sum(axis=0) + candidates
        centrality = sums @ centroid / np.linalg.norm(sums, axis=1)
        coverage = np.maximum(similarities, similarities[other_indices].max(axis=0, initial=-1)).mean(axis=1)
        redundancy = (candidates[other_indices] @ candidates.T).max(axis=0, initial=0)
        scores = centrality + coverage - _REDUNDANCY_WEIGHT * redundancy
        scores[other_indices] = -np.inf
        return int(scores.argmax())

    selected: list[int] = []
    for _ in range(_PASS_COUNT):
        for index in range(example_count):
            selected[index : index + 1] = [find_best_candidate(selected[:index] + selected[index + 1 :])]
    return selected
