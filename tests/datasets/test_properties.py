import csv
import html
import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from routelings.core.errors import SetupError
from routelings.datasets.cases import Case, read_cases
from routelings.datasets.cells import escape_formula, normalize_line, normalize_text, unescape_formula
from routelings.datasets.decoding import decode_file
from routelings.datasets.export import export_cases
from routelings.datasets.html_text import extract_text, find_html_cells
from routelings.datasets.labels import label_key

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)

edge_case_texts = st.text(st.sampled_from("ab1 ,;|\t\n\r\"'=+-@[]{}\\é中") | st.characters(codec="utf-8"), max_size=12)
texts = edge_case_texts.map(normalize_text).filter(bool)


@st.composite
def generate_cases(draw):
    labels = draw(
        st.lists(edge_case_texts.map(normalize_line).filter(bool), min_size=1, max_size=4, unique_by=label_key)
    )
    row_labels = st.lists(st.sampled_from(labels), min_size=1, max_size=2, unique=True).map(tuple)
    return draw(st.lists(st.tuples(texts, row_labels), min_size=1, max_size=6))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.mark.slow
@seeded
@given(generate_cases(), st.sampled_from([".csv", ".tsv", ".json", ".jsonl"]))
def test_export_round_trips(directory, rows, suffix):
    path = directory / f"cases{suffix}"
    export_cases(path, [Case(text=text, labels=labels) for text, labels in rows])
    assert [(case.text, case.labels) for case in read_cases(path).cases] == rows


@pytest.mark.slow
@seeded
@given(
    rows=st.lists(st.tuples(texts.filter(lambda text: text[0] != "'"), st.sampled_from("xyz")), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    prefix=st.sampled_from(["", "\ufeff", "Export of tickets\n\n", "From: a, b; c\n"]),
    order=st.permutations(range(3)),
)
def test_csv_dialect_does_not_change_the_cases(directory, rows, delimiter, line_end, prefix, order):
    buffer = io.StringIO()
    table = [("Message", "CATEGORY", "Id"), *((text, label, "7") for text, label in rows)]
    csv.writer(buffer, delimiter=delimiter, lineterminator=line_end).writerows([r[i] for i in order] for r in table)
    (directory / "saved.csv").write_bytes((prefix + buffer.getvalue()).encode())
    assert [(case.text, *case.labels) for case in read_cases(directory / "saved.csv").cases] == rows


@pytest.mark.slow
@seeded
@given(
    st.sampled_from([b"", b"text,label\n", b'{"text": "a", "label": ', b'[{"text": "a", "label": ']),
    st.binary(max_size=20) | st.lists(edge_case_texts).map(",".join).map(str.encode),
    st.sampled_from([".csv", ".json", ".jsonl", ".xlsx"]),
)
def test_any_bytes_give_cases_or_a_setup_error(directory, prefix, content, suffix):
    path = directory / f"random{suffix}"
    path.write_bytes(prefix + content)
    with suppress(SetupError):
        assert all(case.text and all(case.labels) for case in read_cases(path).cases)


@seeded
@given(edge_case_texts)
def test_formula_escaping_is_safe_and_reversible(text):
    cell = escape_formula(text)
    assert unescape_formula(cell) == text
    if cell.lstrip().startswith(tuple("=+-@")):
        assert float(cell) <= 0


@seeded
@given(st.text(st.characters(codec="utf-8")), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_files_are_always_decoded_exactly(directory, text, encoding):
    (directory / "unicode.csv").write_bytes(f"text\n{text}".encode(encoding))
    assert decode_file(directory / "unicode.csv").text == f"text\n{text}"


@seeded
@given(st.text("ab <>&;/\"'é").map(normalize_line))
def test_escaped_text_in_an_html_body_round_trips(text):
    body = f"<div><p>{html.escape(text)}</p></div>"
    assert find_html_cells([body]) == [0]
    assert extract_text(body) == text


@seeded
@given(st.lists(st.sampled_from(["<p>", "</p>", "<![", "<!--", "<style>", "&#", "&#99999999;", "<", ">", "]", "a"])))
def test_malformed_html_keeps_the_text_before_it(parts):
    assert extract_text("<p>start</p>" + "".join(parts)).startswith("start")
