"""The current `--json` documents and stored files have every key of 0.1.0, with the same type."""

import json

import pytest

from tests.compatibility.driver import RELEASED, copy_fixtures
from tests.compatibility.scenarios import DOCUMENT_SCENARIOS, STORED_FILE_PATTERNS, write_stored_files
from tests.compatibility.structure import find_incompatibilities, get_structure, read_structure


@pytest.mark.parametrize("name", DOCUMENT_SCENARIOS)
def test_json_document_has_the_released_keys(driver, name):
    released = json.loads((RELEASED / "documents" / f"{name}.json").read_text())
    assert find_incompatibilities(released, get_structure(DOCUMENT_SCENARIOS[name](driver))) == []


def test_rejected_request_leaves_the_cost_of_the_others_known(driver):
    document = DOCUMENT_SCENARIOS["eval-last-case-unanswered"](driver)
    assert document["spending"]["cost"] == pytest.approx(29 * 6e-06)


def test_stored_files_have_the_released_keys(driver, tmp_path):
    released_root = tmp_path / "released"
    copy_fixtures(RELEASED / "workspace", released_root)
    write_stored_files(driver)
    incompatibilities = {}
    for pattern in STORED_FILE_PATTERNS:
        released = read_structure(released_root.glob(pattern))
        assert "$[]" in released, f"no fixture matches {pattern}"
        if found := find_incompatibilities(released, read_structure(driver.root.glob(pattern))):
            incompatibilities[pattern] = found
    assert incompatibilities == {}


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"cases": [{"cost": 1.5, "added": 1}]}, []),
        ({"cases": [{"price": 1}]}, ["$.cases[].cost is missing"]),
        ({"cases": [{"cost": "1"}]}, ["$.cases[].cost is string, expected number"]),
        ({"cases": []}, ["$.cases[] is missing", "$.cases[].cost is missing"]),
    ],
)
def test_comparison_accepts_only_added_keys(document, expected):
    assert find_incompatibilities(get_structure({"cases": [{"cost": 1}]}), get_structure(document)) == expected
