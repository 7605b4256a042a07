import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from routelings.core.errors import SetupError
from routelings.datasets.cases import read_cases
from routelings.datasets.columns import ColumnSelection
from routelings.datasets.label_file import RowConflictError, RowKey, open_label_file

from tests.support.workbooks import write_workbook


def open_file(path, content=None, *, for_writing=True, **columns):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return open_label_file(path, ColumnSelection(**columns), None, for_writing=for_writing)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.csv", "id,text,label\r\n007,one,\r\n8,two,x", "id,text,label\r\n007,one,é\r\n8,two,x"),
        ("a.csv", 'text\n"one"\n\n"t\r\nw,""o"', 'text,label\n"one",é\n\n"t\r\nw,""o",'),
        ("a.csv", '"id";"text"\r"=1";"one"\r', '"id";"text";"label"\r"=1";"one";"é"\r'),
        ("a.csv", 'label, text\n"", "one"\nx,  5" disk\n', 'label, text\n"é", "one"\nx,  5" disk\n'),
        ("a.csv", "Export\n\nid,text,,\n1,one,,\n,,,\n", "Export\n\nid,text,label,\n1,one,é,\n,,,\n"),
        ("a.csv", "id,text\n1,one\nid,text\n2\n", "id,text,label\n1,one,é\nid,text,label\n2,,\n"),
        ("a.csv", "text,note,label\none\ntwo,e\u0301\xa0,N/A\n", "text,note,label\none,,é\ntwo,e\u0301\xa0,N/A\n"),
        ("a.tsv", 'note\ttext\n"a\tone\nb\t"two\n', 'note\ttext\tlabel\n"a\tone\té\nb\t"two\t\n'),
        (
            "a.jsonl",
            '{"text":"one","n":1.50}\r\n\r\n{"text":"ü"}',
            '{"text":"one","n":1.50,"label":"é"}\r\n\r\n{"text":"ü"}',
        ),
        (
            "a.jsonl",
            '{"Label": null, "text": "one"}\n{"label": ["x"], "text": "two"}\n',
            '{"Label": ["\\u00e9"], "text": "one"}\n{"label": ["x"], "text": "two"}\n',
        ),
        (
            "a.json",
            '{"n": 2, "rows": [\n {},\n {\n  "text": "one"\n }\n]}',
            '{"n": 2, "rows": [\n {},\n {\n  "text": "one",\n  "label": "\\u00e9"\n }\n]}',
        ),
        (
            "a.json",
            '[{"fields": {"text": "one", "labels": []}, "k": "ü]"}]',
            '[{"fields": {"text": "one", "labels": ["é"]}, "k": "ü]"}]',
        ),
    ],
)
def test_only_the_label_changes(tmp_path, name, before, after):
    path = tmp_path / name
    open_file(path, before).write_labels(RowKey("one", 0), ["é"])
    assert path.read_bytes().decode() == after
    assert [case.labels for case in read_cases(path).cases if case.text == "one"] == [("é",)]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_the_encoding_and_secrets_are_preserved(tmp_path, encoding):
    path = tmp_path / "a.csv"
    text = "text;label\r\nGrüße €;{}\r\nmy password: hunter2hunter2;\r\n"
    open_file(path, text.format("").encode(encoding)).write_labels(RowKey("Grüße €", 0), ["Büro"])
    assert path.read_bytes() == text.format("Büro").encode(encoding)


def test_a_name_outside_the_encoding_saves_nothing(tmp_path):
    path = tmp_path / "a.csv"
    content = "text\nGrüße\n".encode("cp1252")
    file = open_file(path, content)
    with pytest.raises(SetupError, match="windows-1252"):
        file.write_labels(RowKey("Grüße", 0), ["账单"])
    assert (path.read_bytes(), file.rows[RowKey("Grüße", 0)].labels) == (content, ())


@pytest.mark.parametrize("labels", [("a, b",), ("=SUM(A1)",), ("N/A",), ('5" disk',), ("a", "b"), ("a;b",), ("7",)])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text;label\none;\ntwo;a\nthree;b\n"),
        ("a.tsv", "text\tlabel\none\t\ntwo\ta\nthree\tb\n"),
        ("a.json", '[{"text": "one"}, {"text": "two", "label": "a"}, {"text": "three", "label": "b"}]'),
    ],
)
def test_any_route_name_reads_back_and_clearing_restores_the_file(tmp_path, name, content, labels):
    path = tmp_path / name
    file = open_file(path, content)
    file.write_labels(RowKey("one", 0), labels)
    assert [case.labels for case in read_cases(path).cases] == [labels, ("a",), ("b",)]
    file.write_labels(RowKey("one", 0), (), expected_labels=labels)
    assert path.read_text() == content


def test_integer_labels_stay_integers(tmp_path):
    path = tmp_path / "a.json"
    open_file(path, '[{"text": "one"}, {"text": "two", "label": 3}]').write_labels(RowKey("one", 0), ["3"])
    assert json.loads(path.read_text())[0] == {"text": "one", "label": 3}


@settings(max_examples=40, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    notes=st.lists(st.text('a,;"\r\n\t=', max_size=6), min_size=1, max_size=4),
    delimiter=st.sampled_from(",;|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@pytest.mark.slow
def test_other_cells_survive_any_content(tmp_path, notes, delimiter, quoting):
    rows = [[note, f"row {index}", note] for index, note in enumerate(notes)]
    buffer = io.StringIO(newline="")
    csv.writer(buffer, delimiter=delimiter, quoting=quoting).writerows([["first", "text", "last"], *rows])
    file = open_file(tmp_path / "a.csv", buffer.getvalue())
    for key in list(file.rows):
        file.write_labels(key, ["x"])
    with file.path.open(newline="") as stream:
        assert list(csv.reader(stream, delimiter=delimiter))[1:] == [[*row, "x"] for row in rows]


def test_a_named_column_is_added_beside_a_detected_one(tmp_path):
    path = tmp_path / "a.csv"
    open_file(path, "text,category\none,old\n", label="team").write_labels(RowKey("one", 0), ["x"])
    assert path.read_text() == "text,category,team\none,old,x\n"


def test_indexes_count_rows_of_empty_cells_but_not_titles_or_blank_lines(tmp_path):
    file = open_file(tmp_path / "a.csv", 'Export\nid,text\n1,"a\nb"\n\n,\n3,\n4,c\n')
    assert {key.text: row.index for key, row in file.rows.items()} == {"a\nb": 0, "c": 3}


def test_an_outside_edit_is_kept_and_a_moved_row_is_found(tmp_path):
    path = tmp_path / "a.csv"
    file = open_file(path, "text,label\none,\ntwo,\nthree,\n")
    path.write_text("owner;text;label\nAda;new;\n;two;theirs\n;one;\n")
    file.write_labels(RowKey("one", 0), ["x"])
    for text in ("two", "three"):
        with pytest.raises(RowConflictError):
            file.write_labels(RowKey(text, 0), ["x"])
    assert path.read_text() == "owner;text;label\nAda;new;\n;two;theirs\n;one;x\n"


@pytest.mark.parametrize("name", ["a.xlsx", "a.json"])
def test_a_file_that_cannot_be_edited_gets_a_copy_that_is_resumed(tmp_path, name):
    path = tmp_path / name
    if name == "a.xlsx":
        write_workbook(path, {"Tickets": [["id", "text"], ["=1", "one"], ["2", "two"]]})
    else:
        path.write_text('{"id": ["=1", "2"], "text": ["one", "two"]}')
    content = path.read_bytes()
    assert open_file(path, for_writing=False).path == path
    open_file(path).write_labels(RowKey("one", 0), ["x"])
    file = open_file(path, for_writing=False)
    assert file.path.read_bytes() == b"id,text,label\r\n'=1,one,x\r\n2,two,\r\n"
    assert "a.labelled.csv" in file.notes[0]
    assert path.read_bytes() == content
