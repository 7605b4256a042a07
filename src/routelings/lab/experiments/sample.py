"""Deterministic stratified sampling."""

from collections.abc import Callable, Hashable, Sequence

from routelings.lab.experiments.task import compute_digest


def select_stratified_sample[Item](
    items: Sequence[Item], size: int | None, get_label_and_text: Callable[[Item], tuple[Hashable, str]]
) -> list[Item]:
    """Preserve the order of `items`. A larger sample of the same items contains every smaller one."""
    if size is None or size >= len(items):
        return list(items)
    strata: dict[Hashable, list[tuple[str, int]]] = {}
    for index, item in enumerate(items):
        label, text = get_label_and_text(item)
        strata.setdefault(label, []).append((compute_digest(text), index))
    # Each label's items are spaced evenly between 0 and 1, so every prefix of the sorted list is stratified.
    positions = sorted(
        ((rank + 0.5) / len(members), text_digest, index)
        for members in strata.values()
        for rank, (text_digest, index) in enumerate(sorted(members))
    )
    return [items[index] for index in sorted(index for *_, index in positions[:size])]
