import csv
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from routelings.core.errors import SetupError
from routelings.datasets.append_case import keep_case
from routelings.datasets.cases import read_cases
from routelings.datasets.export import check_export_path, export_rows

from tests.support.fake_secrets import FAKE_SECRETS


def read_pairs(path):
    return [(case.text, case.labels) for case in read_cases(path).cases]


def test_formulas_are_exported_as_text_and_numbers_as_numbers(tmp_path):
    export_rows(tmp_path / "a.csv", ["=head", "b"], [["=1+1", -0.5], [" @SUM(A1)", "-3"], [("+x", "y"), None]])
    rows = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert rows == [["'=head", "b"], ["'=1+1", "-0.5"], ["' @SUM(A1)", "-3"], ["'+x|y", ""]]


def test_negative_amounts_stay_numbers_in_any_notation(tmp_path):
    export_rows(tmp_path / "a.tsv", ["a", "b", "c"], [["-1,5", "-1,234.50", "-1,5+A1"]])
    assert (tmp_path / "a.tsv").read_text().splitlines()[1] == "-1,5\t-1,234.50\t'-1,5+A1"


@pytest.mark.parametrize(("other_labels", "cell"), [(["a"], "a, b"), (["a", "b"], '["a, b"]')])
def test_a_label_with_a_comma_is_wrapped_only_if_it_would_read_as_two(tmp_path, other_labels, cell):
    export_rows(tmp_path / "a.csv", ["label"], [[(label,)] for label in ["a, b", *other_labels]])
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))[1] == [cell]


def test_json_keeps_types_and_columns_of_the_same_name(tmp_path):
    export_rows(tmp_path / "a.json", ["a", "a", "b"], [["é", 1.5, ("x",)]])
    assert json.loads((tmp_path / "a.json").read_bytes()) == [{"a": "é", "a_": 1.5, "b": ["x"]}]


def test_export_rejects_an_unknown_format_and_the_source_path(tmp_path):
    with pytest.raises(SetupError, match=r"ends in \.csv"):
        export_rows(tmp_path / "router.py", ["a"], [])
    (tmp_path / "a.csv").touch()
    with pytest.raises(SetupError, match="being read"):
        check_export_path(tmp_path / "a.csv", source=tmp_path / "." / "a.csv")


def test_appended_case_is_unique_and_can_be_relabelled(tmp_path):
    path = tmp_path / "new directory" / "cases.csv"
    assert keep_case(path, '=odd, "text"\nhere', "billing")
    assert keep_case(path, "other", ["a", "b, c"])
    assert not keep_case(path, '=ODD, "text" here', "technical")
    assert read_pairs(path) == [('=odd, "text"\nhere', ("technical",)), ("other", ("a", "b, c"))]


def test_append_preserves_the_file_layout(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text("My cases\nCategory;Note;Message\nbilling;mine;one")
    keep_case(path, "two", "technical")
    assert path.read_text() == "My cases\nCategory;Note;Message\nbilling;mine;one\ntechnical;;two\n"


def test_append_does_not_modify_an_invalid_file(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text('text,label\n"open,a\n')
    with pytest.raises(SetupError, match="line 2"):
        keep_case(path, "two", "b")
    assert path.read_text() == 'text,label\n"open,a\n'


def test_concurrent_appends_lose_no_case(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: keep_case(tmp_path / "cases.csv", f"case {n}", "a"), range(12)))
    assert len(read_pairs(tmp_path / "cases.csv")) == 12


def test_appended_case_is_redacted(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    keep_case(tmp_path / "cases.csv", "not-a-real-key fails", "a")
    assert read_pairs(tmp_path / "cases.csv") == [("[hidden] fails", ("a",))]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".json", ".jsonl"])
def test_export_is_redacted(tmp_path, suffix):
    path = tmp_path / f"cases{suffix}"
    export_rows(path, ["text", "label"], [[f"Key {FAKE_SECRETS['aws']}, my password is hunter2", ("a",)]])
    assert read_pairs(path) == [("Key [hidden], my password is [hidden]", ("a",))]


@pytest.mark.parametrize("labels", [[("N/A",), ("-",)], [("a", "x"), ("b", "y")], [("A | x",), ("B | y",)]])
def test_ambiguous_labels_round_trip(tmp_path, labels):
    export_rows(tmp_path / "a.csv", ["text", "label"], [["text", row_labels] for row_labels in labels])
    assert [row_labels for _, row_labels in read_pairs(tmp_path / "a.csv")] == labels


def test_append_preserves_a_legacy_encoding_and_relabels_repeated_columns(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_bytes("text,label,label\r\ncafé,a,b\r\n".encode("cp1252"))
    assert not keep_case(path, "café", "c")
    with pytest.raises(SetupError, match="UTF-8"):
        keep_case(path, "支払い", "c")
    assert path.read_bytes() == "text,label,label\r\ncafé,c,\r\n".encode("cp1252")
