"""Turn a label's exclusions into evidence against that label, and no other."""

from collections.abc import Mapping

import numpy as np
from routelings.classifier.encoder import Vectors

# (minimum similarity, weight): a query on a related topic is penalized a little, and a paraphrase decisively.
_PENALTY_TERMS = ((0.25, 0.5), (0.6, 1.25))


def compute_exclusion_penalties(
    vector: Vectors, exclusion_vectors: Mapping[int, Vectors], nearest_similarities: Vectors
) -> Vectors:
    """Return, per label, a penalty for `vector` being nearer to an exclusion than to any of the label's own texts.

    `exclusion_vectors` is keyed by label index. `nearest_similarities` has the similarity of each label's nearest text.
    """
    penalties = np.zeros_like(nearest_similarities)
    for index, exclusions in exclusion_vectors.items():
        similarity = (vector @ exclusions.T).max(axis=-1)
        for min_similarity, weight in _PENALTY_TERMS:
            excess = similarity - np.maximum(nearest_similarities[..., index], min_similarity)
            penalties[..., index] += weight * np.maximum(excess, 0)
    return penalties
