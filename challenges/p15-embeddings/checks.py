import math
from unittest.mock import AsyncMock, patch

import numpy as np
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.stub_model import create_script, format_stub_answer

QUERY = "Is the moon made of cheese?"
THRESHOLD = 0.625

# Rows of (nearest label, similarity, expected label), the best of CANDIDATE_THRESHOLDS for them, and the reason.
CANDIDATE_THRESHOLDS = (0.0, 0.25, 0.5, 0.75)
VALIDATION_SETS = [
    (
        [("billing", 0.8, "billing"), ("account", 0.6, "account"), ("billing", 0.3, None)],
        0.5,
        "Rejecting a row whose `expected` is None counts as correct.",
    ),
    (
        [("billing", 0.3, "billing"), ("account", 0.4, "account"), ("billing", 0.45, None), ("billing", 0.1, None)],
        0.25,
        "Rejecting a row that has a label counts as a mistake.",
    ),
    (
        [("billing", 0.3, "account"), ("billing", 0.3, "product"), ("billing", 0.4, None), ("account", 0.6, "account")],
        0.5,
        "A routed row is correct only if its label is the expected one.",
    ),
    (
        [("billing", 0.9, "billing"), ("account", 0.1, None)],
        0.25,
        "Of equally good thresholds, take the lowest.",
    ),
    (
        [("billing", 0.5, "billing"), ("account", 0.25, None)],
        0.5,
        "A similarity equal to the threshold is routed.",
    ),
]


async def compute_sample_centroid(context: CheckContext) -> np.ndarray:
    vectors = [np.array(values) for values in ([1.0, 0, 0, 0], [0, 1.0, 0, 0], [0, 0.6, 0.8, 0])]
    centroid = np.asarray(await context.call_symbol("compute_centroid", vectors))
    assert_that(
        centroid.shape == (4,),
        f"The centroid of three vectors of 4 components has the shape {centroid.shape}.",
        "(4,). `axis=0` averages component by component.",
    )
    return centroid


async def run_with_similarity(context: CheckContext, similarity: float) -> CheckRun:
    """Run `handle` with its helpers replaced, so that the result depends on no other TODO and on no encoder."""
    match = context.get_symbol("Match")("account", similarity)
    index = context.get_symbol("Index")({"account": np.ones(1)}, THRESHOLD)
    with patch.multiple(
        context.router.module,
        get_index=AsyncMock(return_value=index),
        embed_texts=AsyncMock(return_value=[np.ones(1)]),
        find_nearest=lambda *_, **__: match,
    ):
        return await context.run_query(QUERY, create_script())


@define_check(1, "The centroid points in the mean direction of the examples")
async def check_centroid_direction(context: CheckContext) -> None:
    centroid = await context.run_once(compute_sample_centroid)
    vector_sum = np.array([1, 1.6, 0.8, 0])
    assert_that(
        centroid.any() and np.allclose(centroid / np.linalg.norm(centroid), vector_sum / np.linalg.norm(vector_sum)),
        f"The centroid of [1, 0, 0, 0], [0, 1, 0, 0] and [0, 0.6, 0.8, 0] is {centroid.round(2).tolist()}.",
        "[0.49, 0.78, 0.39, 0]: the mean of all three, scaled to length 1.",
    )


@define_check(1, "The centroid has length 1")
async def check_centroid_length(context: CheckContext) -> None:
    length = float(np.linalg.norm(await context.run_once(compute_sample_centroid)))
    assert_that(
        math.isclose(length, 1, abs_tol=1e-6),
        f"The centroid has length {length:.2f}, so a dot product with it is not a cosine.",
        "length 1, from `normalize_vector`.",
    )


@define_check(2, "The most similar centroid wins, with its cosine similarity")
async def check_nearest_centroid(context: CheckContext) -> None:
    centroids = {"billing": np.array([1.0, 0, 0]), "technical": np.array([0, 1.0, 0]), "account": np.array([0, 0, 1.0])}
    for values in ([0.36, 0.48, 0.8], [0.6, 0.8, 0], [0.6, -0.8, 0], [-0.8, -0.36, -0.48]):
        similarities = dict(zip(centroids, values, strict=True))
        label = max(similarities, key=similarities.__getitem__)
        match = await context.call_symbol("find_nearest", np.array(values), centroids)
        assert_that(isinstance(match, context.get_symbol("Match")), f"`find_nearest` returned {match!r}.", "a `Match`.")
        assert_that(
            match.label == label,
            f"With the cosine similarities {similarities}, `find_nearest` chose {match.label}.",
            f"{label}, which has the highest.",
        )
        assert_that(
            math.isclose(match.similarity, similarities[label], abs_tol=1e-6),
            f"The match for {label} has the similarity {match.similarity:.2f}.",
            f"{similarities[label]}, the dot product of the two unit vectors.",
        )


@define_check(3, "The threshold gives the most correct validation outcomes")
async def check_threshold_choice(context: CheckContext) -> None:
    create_match = context.get_symbol("Match")
    create_result = context.get_symbol("ValidationResult")
    for rows, best_threshold, reason in VALIDATION_SETS:
        results = [create_result(create_match(label, similarity), expected) for label, similarity, expected in rows]
        with patch.object(context.router.module, "THRESHOLDS", CANDIDATE_THRESHOLDS):
            threshold = await context.call_symbol("choose_threshold", results)
        assert_that(
            threshold == best_threshold,
            f"For the rows (label, similarity, expected) {rows}, it chose {threshold!r} from {CANDIDATE_THRESHOLDS}.",
            f"{best_threshold}. {reason}",
        )


@define_check(4, "Below the threshold, the query is rejected")
async def check_distant_query_is_rejected(context: CheckContext) -> None:
    run = await run_with_similarity(context, THRESHOLD - 0.01)
    scenario = f"At similarity {THRESHOLD - 0.01:g} with `index.threshold` {THRESHOLD}"
    assert_that(not run.record.agent_names, f"{scenario}, a specialist got the query.", "a `return` before that.")
    assert_that(
        [route.labels for route in run.record.routes] == [()],
        f"{scenario}, the route lines were {[route.line for route in run.record.routes]}.",
        "one line that begins with `[route] ?`.",
    )
    assert_that(run.record.text.strip(), "`handle` gave the customer no reply.", "what the desk can help with.")


@define_check(4, "At the threshold, the query reaches its specialist")
async def check_near_query_is_routed(context: CheckContext) -> None:
    record = (await run_with_similarity(context, THRESHOLD)).record
    assert_that(
        record.all_labels == ("account",) and record.text == format_stub_answer("account_expert"),
        f"At a similarity to account equal to `index.threshold`, `handle` gave “{record.text}”.",
        "the account route and its specialist's answer. Reject only below the threshold.",
    )
