import asyncio

import pytest
from routelings import train_classifier
from routelings.lab.training.options import TrainingDataError

pytestmark = pytest.mark.slow

ROWS = [
    *((f"Please refund the {month} invoice", "billing") for month in ("January", "April", "July", "October")),
    *((f"The {part} crashes with an error", "technical") for part in ("editor", "calendar", "importer", "viewer")),
]


async def test_concurrent_calls_share_one_classifier():
    classifier, other = await asyncio.gather(train_classifier(ROWS), train_classifier(iter(ROWS)))
    assert classifier is other
    assert [prediction.route for prediction in classifier.out_of_fold] == [label for _, label in ROWS]
    assert (await classifier.classify("I want my money back for this invoice")).route == "billing"


@pytest.mark.parametrize(
    ("rows", "message"), [(ROWS[:4], "at least 2 labels"), ([*ROWS, ("Hello", "")], "index 8 has no text or no label")]
)
async def test_unusable_rows_raise(rows, message):
    with pytest.raises(TrainingDataError, match=message):
        await train_classifier(rows)
