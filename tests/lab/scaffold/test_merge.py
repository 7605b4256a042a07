import ast

import pytest
from routelings.datasets.cases import Case
from routelings.datasets.splits import flatten_groups, split_cases
from routelings.lab.scaffold.merge import StoredRows, merge_cases
from routelings.lab.scaffold.source_update import append_routes, replace_threshold


def build_cases(label, numbers):
    return [Case(text=f"{label} ticket {number}", labels=tuple(label.split("|")), line=number) for number in numbers]


def list_rows(rows):
    return {case.text: case.labels for case in (*rows.tuning, *rows.final)}


EXPORT = build_cases("a", range(10)) + build_cases("b", range(10))
STORED = merge_cases(StoredRows(record={}), EXPORT).rows


@pytest.mark.parametrize("example_count", [0, 5, 100])
def test_final_set_covers_every_route_with_three_rows_whatever_the_options(example_count):
    cases = EXPORT + build_cases("three", range(3)) + build_cases("two", range(2))
    cases += build_cases("a|rare", range(2)) + build_cases("b|rare", range(2))
    final = flatten_groups(split_cases(cases, example_count=example_count, seed=example_count).final)
    assert {label for case in final for label in case.labels} == {"a", "b", "three", "rare"}
    assert final == flatten_groups(split_cases(cases, example_count=1, seed=1).final)


def test_first_merge_gives_the_split_of_new():
    assert STORED.final == flatten_groups(split_cases(EXPORT, example_count=0, seed=0).final)


def test_additional_file_extends_both_sets_and_moves_no_row():
    duplicates = [Case(text=f"{case.text}!", labels=case.labels) for case in STORED.final]
    merged = merge_cases(STORED, build_cases("a", range(10, 20)) + build_cases("c", range(5)) + duplicates)
    assert (merged.added_count, merged.removed_count) == (19, 0)
    assert merged.rows.tuning[:16] == STORED.tuning
    assert merged.rows.final[:4] == STORED.final
    assert sorted(case.labels[0] for case in merged.rows.final[4:] if case not in duplicates) == ["a", "a", "c"]
    assert all(case in merged.rows.final for case in duplicates)


def test_new_version_of_a_file_relabels_and_removes_rows_but_preserves_edits():
    corrected, deleted, relabelled, removed, *others = STORED.tuning
    correction = Case(text=corrected.text, labels=("corrected",))
    rows = StoredRows(tuning=[correction, relabelled, removed, *others], final=STORED.final, record=STORED.record)
    rows = merge_cases(rows, build_cases("batch", range(3))).rows
    new_version = [corrected, deleted, Case(text=relabelled.text, labels=("upstream",)), *others, *STORED.final]
    merged = merge_cases(rows, new_version)
    labels = list_rows(merged.rows)
    assert (labels[corrected.text], labels[relabelled.text]) == (("corrected",), ("upstream",))
    assert labels.keys().isdisjoint([deleted.text, removed.text])
    assert labels["batch ticket 0"] == ("batch",)
    assert (merged.relabelled_count, merged.removed_count, merged.kept_correction_count) == (1, 1, 1)
    assert list_rows(merge_cases(merged.rows, new_version).rows) == labels


@pytest.mark.parametrize("tail", ["", ",", "  # one, two\n", ",  # é\r\n"])
def test_routes_are_appended_whatever_the_formatting(tail):
    prefix = '\ufeff# é\nROUTES = {"é": Route(description="a, b")'
    source = append_routes(f"{prefix}{tail}}}\nX = 1\n".encode(), ['new "one"']).decode()
    assert source.startswith(prefix)
    assert tail.strip() in source
    assert [key.value for key in ast.parse(source[1:]).body[0].value.keys] == ["é", 'new "one"']


def test_only_literal_definitions_are_updated():
    assert replace_threshold("# é\nTHRESHOLD: float = 0.5  # mine\n".encode(), 0.7).endswith(b" = 0.7  # mine\n")
    assert replace_threshold(b"THRESHOLD = float(os.environ['T'])\n", 0.7) is None
    assert append_routes(b"ROUTES = load_routes()\n", ["a"]) is None
