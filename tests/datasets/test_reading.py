import json

import pytest
from routelings.core.errors import SetupError
from routelings.datasets import grid
from routelings.datasets.cases import read_cases
from routelings.datasets.errors import (
    AmbiguousColumnError,
    AmbiguousSheetError,
    ColumnNotFoundError,
    SheetNotFoundError,
)

from tests.support.fake_secrets import FAKE_SECRETS
from tests.support.workbooks import write_workbook

EXPECTED_CASES = [
    ("Charged twice, why?", ("billing",)),
    ("Café app\ncrashes", ("tech support",)),
    ("Refund me", ("billing",)),
]
BODY = '"Charged twice, why?",billing\n"Café app\ncrashes",tech support\nRefund me,billing\n'
CSV = "text,label\n" + BODY
SEMICOLONS = 'Text;Label\nCharged twice, why?;billing\n"Café app\ncrashes";tech support\nRefund me;billing\n'
RECORDS = [{"text": text, "label": label} for text, (label,) in EXPECTED_CASES]


@pytest.fixture
def read_data(tmp_path):
    def read_data(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_cases(tmp_path / name, **options)

    return read_data


def get_pairs(data):
    return [(case.text, case.labels) for case in data.cases]


EQUIVALENT_FILES = {
    "clean.csv": CSV,
    "windows-1252.csv": CSV.encode("cp1252"),
    "unicode-text.txt": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "big-endian.csv": ("\ufeff" + CSV).encode("utf-16-be"),
    "powershell.json": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "bom-and-crlf.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": SEMICOLONS,
    "separator-hint.csv": "sep=;\n" + SEMICOLONS,
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "tabs.txt": SEMICOLONS.replace(";", "\t"),
    "title.csv": "Tickets, January\n\n" + CSV,
    "filters-above.csv": "Query,status:open\nCategory,All\n" + CSV,
    "empty-rows.csv": "\n" + CSV.replace("billing\n", "billing\n,\n  \n") + ",,,\n",
    "other-names.csv": " MESSAGE , Intent\n" + BODY,
    "spaces.csv": CSV.replace(",tech support", ', " tech\xa0 support "'),
    "decomposed.csv": CSV.replace("é", "e\u0301"),
    "case.csv": CSV.replace("me,billing", "me,BILLING"),
    "joined-exports.csv": CSV.replace("Refund", "text,label\nRefund"),
    "trailing-comma.csv": CSV.replace("billing\n", "billing,\n"),
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"count": 3, "tickets": RECORDS}),
    "nested.json": json.dumps([{"id": 1, "fields": record} for record in RECORDS]),
    "key-case.json": json.dumps(RECORDS).replace('"text"', '"Text"', 1),
    "half-an-emoji.json": json.dumps(RECORDS).replace("me", "me\\ud83d"),
    "by-column.json": json.dumps({key: [record[key] for record in RECORDS] for key in ("text", "label")}),
    "row-a-line.json": '{"rows": [\n' + ",\n".join(map(json.dumps, RECORDS)) + "]}",
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_equivalent_files_give_the_same_cases(read_data, name):
    assert get_pairs(read_data(EQUIVALENT_FILES[name], name)) == EXPECTED_CASES


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nok,a\nCharged twice, why?,billing\n", "line 3 has 3 cells"),
        ("a.csv", "text,label,\nok,a,\nCharged twice, why?,billing,\n", "line 3 has 4 cells"),
        ("a.csv", "text,label,note\nok,a,\nok too,a,\nCharged twice, why?,billing,\n", "line 4 has 4 cells"),
        ("a.csv", 'text,label\nok,a\n"never closed,b\nnext,c\n', "line 3: a cell opens with a quote"),
        ("a.csv", 'text,label\n"never closed,b\n"next, one",c\n', "line 2: a cell opens with a quote"),
        ("a.csv", b"\x81\x8d\xff\x00\x90", "not text in a known encoding"),
        ("a.csv", "", "is empty"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "text,label\nhello,\n", "both a text and a label"),
        ("a.csv", BODY, "no header"),
        ("a.csv", "text,team,priority\nhello,billing,high\n", '--label "team"  (such as "billing")'),
        ("a.csv", "text,category,intent\nhello,billing,refund\n", "several columns that could be the label"),
        ("a.csv", "text,text,label\nhello,there,billing\n", "rename all but one"),
        ("a.csv", "Text,Message,label\nhello,there,a\n", "several columns that could be the text"),
        ("a.jsonl", '{"text": "a", "label": "b"}\n{"text": \n', "line 2"),
        ("a.json", '["a", "b"]', "record 1: not a JSON object"),
        ("a.json", json.dumps({"train": RECORDS, "test": RECORDS}), "several lists of rows: train, test"),
        ("a.json", '{"text": ["a", "b"], "label": ["x"]}', "lists of different lengths"),
        ("a.xlsx", CSV, "cannot be opened as a workbook"),
    ],
)
def test_invalid_file_raises_an_error_with_the_cause(read_data, name, content, message):
    with pytest.raises(SetupError) as raised:
        read_data(content, name)
    assert message in str(raised.value)


def test_a_missing_file_or_column_is_named(read_data, tmp_path):
    with pytest.raises(SetupError, match=r"Cannot read .*nowhere\.csv"):
        read_cases(tmp_path / "nowhere.csv")
    with pytest.raises(ColumnNotFoundError, match='no column "queue"') as raised:
        read_data(CSV, label="queue")
    assert (raised.value.role, raised.value.name, raised.value.columns) == ("label", "queue", ("text", "label"))


def test_a_ticket_number_is_not_the_text_and_a_subject_joins_its_description(read_data):
    data = read_data("Ticket,Subject,Description,Category\nT-1,Refund,Charged twice,billing\nT-2,Crash,,technical\n")
    assert get_pairs(data) == [("Refund\n\nCharged twice", ("billing",)), ("Crash", ("technical",))]
    assert data.cases[0].cells == ["T-1", "Refund", "Charged twice", "billing"]
    assert '"Subject" and "Description"' in data.notes[0]


def test_columns_can_be_named(read_data):
    data = read_data(
        "Export\n\nBetreff;Inhalt;Team;Label\nHallo;Geld;Kasse;x\n", text=["inhalt", "Betreff"], label="team"
    )
    assert get_pairs(data) == [("Geld\n\nHallo", ("Kasse",))]


@pytest.mark.parametrize("content", ["text\nhello\nquestion\n", "Export\n\ntext\nhello\nquestion\n"])
def test_a_file_without_labels_can_be_read_for_prediction(read_data, content):
    data = read_data(content, need_labels=False)
    assert [case.text for case in data.unlabelled] == ["hello", "question"]
    assert data.label_column is None


def test_data_row_is_not_detected_as_the_header(read_data):
    with pytest.raises(AmbiguousColumnError, match='--text "words"'):
        read_data("words,kind\nhello,question\nbye,remark\n", need_labels=False)


def test_quotes_are_text_in_a_tsv_without_quoting(read_data):
    assert get_pairs(read_data('text\tlabel\n"Hi" she said\ta\n', "a.tsv")) == [('"Hi" she said', ("a",))]
    assert get_pairs(read_data('text\tlabel\n"Hi\ta\nsize 5"\tb\n', "a.tsv")) == [('"Hi', ("a",)), ('size 5"', ("b",))]


def test_rows_merged_by_stray_quotes_are_reported(read_data):
    notes = read_data('text,label\nfine,a\n"Hi,a\nlost,b\nsize 5",b\n').notes
    assert "1 row whose text may contain other rows: look for a stray quote (line 3)." in notes


@pytest.mark.parametrize(
    ("cell", "labels", "note"),
    [
        ("billing|technical", ("billing", "technical"), None),
        ("Billing, technical", ("billing", "technical"), "Read as several labels"),
        ("billing;technical", ("billing", "technical"), "Read as several labels"),
        ("['billing', 'legal']", ("billing", "legal"), None),
        ("Returns, refunds and swaps", ("Returns, refunds and swaps",), None),
        ("billing, disputed", ("billing, disputed",), "Read as one label"),
        ('["billing, technical"]', ("billing, technical",), None),
        ("[urgent]", ("[urgent]",), None),
        ('["N/A"]', ("N/A",), None),
        ("None", ("None",), None),
        ("billing | technical", ("billing", "technical"), None),
        ("billing | refunds", ("billing | refunds",), "Read as one hierarchical label each"),
        ("billing|refunds", ("billing", "refunds"), "Read as several labels"),
    ],
)
def test_separators_in_a_label_cell(read_data, cell, labels, note):
    escaped_cell = cell.replace('"', '""')
    data = read_data(f'text,label\na,billing\nb,technical\nc,"{escaped_cell}"\n')
    assert data.cases[2].labels == labels
    note_prefixes = [line.split(",")[0].split(":")[0] for line in data.notes if line.startswith("Read")]
    assert note_prefixes == ([note] if note else [])


def test_routes_determine_spelling_and_splitting(read_data):
    data = read_data(
        'text,label\na,Tech Support\nb,"x,y"\nc,"p, q"\nd,p\ne,q\n', routes=["tech_support", "x", "y", "p, q"]
    )
    assert [case.labels for case in data.cases[:3]] == [("tech_support",), ("x", "y"), ("p, q",)]


def test_similar_labels_remain_distinct(read_data):
    labels = ["1", "-1", "1.1", "1.10", "11", "1-1", "C", "C++", "A-", "A"]
    data = read_data("text,label\n" + "".join(f"text {label},{label}\n" for label in labels))
    assert list(data.label_counts) == labels


def test_notes_name_the_blank_duplicate_and_rare_rows(read_data):
    data = read_data("text,label\none,a\n,a\ntwo,\nONE,a\none,b\nthree,a\nshort\n")
    assert data.notes == (
        "1 row with fewer cells than the header (line 8).",
        "1 row with no text, skipped (line 3).",
        "2 rows with no label (lines 4, 8).",
        "1 row duplicating an earlier one (line 5).",
        "1 row duplicating an earlier text under another label (line 6).",
        '1 rare label, with fewer than 3 rows: "b".',
    )


def test_workbook_integers_merged_cells_and_sheet_detection(tmp_path):
    rows = [["Export"], [], ["Ticket", "Category"], ["one", 3], ["two", None], ["three", "3"], [404, 2.5]]
    data = read_cases(write_workbook(tmp_path / "a.xlsx", {"About": [["Read me"]], "Rows": rows}, merged_range="B4:B5"))
    assert get_pairs(data) == [("one", ("3",)), ("two", ("3",)), ("three", ("3",)), ("404", ("2.5",))]
    assert data.cases[0].line == 4
    assert 'Read the sheet "Rows", and not "About".' in data.notes


def test_file_above_the_size_limits_is_rejected(read_data, monkeypatch):
    monkeypatch.setattr(grid, "MAX_ROWS", 10)
    for name, content in {"a.csv": CSV + BODY * 40, "a.json": json.dumps(RECORDS * 40)}.items():
        with pytest.raises(SetupError, match="too many rows"):
            read_data(content, name)
    monkeypatch.setattr(grid, "MAX_MEGABYTES", 1)
    with pytest.raises(SetupError, match="has 2 MB"):
        read_data(b"\xff" * 2_000_000)


@pytest.mark.parametrize("header", ["short_description,description,category", "Summary,Details,Category"])
def test_subject_and_body_columns_are_joined(read_data, header):
    assert read_data(f"{header}\nRefund,Charged twice,billing\n").cases[0].text == "Refund\n\nCharged twice"


@pytest.mark.parametrize("text", ["£5", "naïve", "It’s broken", "I paid €20", "Größe"])
def test_windows_1252_with_one_non_ascii_character_is_decoded_and_reported(read_data, text):
    data = read_data(f"text,label\n{text},a\n".encode("cp1252"))
    assert data.cases[0].text == text
    assert f'windows-1252. If "{text}" looks wrong' in data.notes[0]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Верните деньги", "cp1251"), ("Επιστροφή χρημάτων", "cp1253"), ("我要申请退款", "gbk")],
)
def test_non_latin_legacy_encoding_is_rejected(read_data, text, encoding):
    with pytest.raises(SetupError, match="save it as UTF-8"):
        read_data(f"text,label\n{text},a\n".encode(encoding))


def test_windows_1252_with_adjacent_non_ascii_characters_is_decoded(read_data):
    text = "“…”—“Größe” päättää"
    assert read_data(f"text,label\n{text},a\n".encode("cp1252")).cases[0].text == text


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('<div dir="auto"><p style="margin:0">Charged\n tw<b>ice</b>&nbsp;</p></div>', "Charged twice"),
        ("<p>Hello</p><p>a &lt; b<br>Q&amp;A</p>", "Hello\na < b\nQ&A"),
        ("<!DOCTYPE html><html><head><style>p {}</style></head><body><!-- x -->Hi</body></html>", "Hi"),
        ("<html><body><p>Truncated by the expo", "Truncated by the expo"),
        ("<table><tr><td>Plan</td><td>Pro</td></tr></table><pre>one\ntwo</pre>", "Plan Pro\none\ntwo"),
        ("Why does <div>x</div> overflow?", None),
        ("<div> tags vanish from my template", None),
        ("<br> shows up in invoices", None),
        ("Line one<br>line two is what customers see", None),
        ("if a < b and c > d, AT&T fails", None),
        ("<jo@example.com> bounced, List<String> too", None),
    ],
)
def test_html_bodies_are_converted_and_plain_text_is_unchanged(read_data, cell, expected):
    data = read_data(json.dumps([{"text": cell, "label": "a"}, *RECORDS]), "a.json")
    assert data.cases[0].text == (expected or cell)
    assert any("converted from HTML" in note for note in data.notes) == bool(expected)


def test_html_fragments_are_converted_in_an_html_column(read_data):
    data = read_data("text,label\n<p>One</p>,a\nHi<br>two,a\nHi<div>three</div>,a\nMy <b> tag and <br> fail,a\n")
    assert [case.text for case in data.cases] == ["One", "Hi\ntwo", "Hi\nthree", "My <b> tag and <br> fail"]


@pytest.mark.parametrize("label", [None, "labels"])
def test_repeated_label_columns_are_merged(read_data, label):
    data = read_data("text,Labels,Labels,Labels\none,a,,\ntwo,a,b,A\nthree,,b,\n", label=label)
    assert [case.labels for case in data.cases] == [("a",), ("a", "b"), ("b",)]


@pytest.mark.parametrize("value", ["N/A", "n/a", "NA", "NULL", "#N/A", "nan", "-", "#REF!", "\\N"])
def test_missing_value_is_unlabelled_unless_it_is_a_route(read_data, value):
    content = f"text,label\none,a\ntwo,{value}\n"
    data = read_data(content)
    assert [case.text for case in data.unlabelled] == ["two"]
    assert f'1 cell as unlabelled: "{value}"' in data.notes[0]
    assert read_data(content, routes=[value]).cases[1].labels == (value,)


@pytest.mark.parametrize(
    ("cells", "routes", "expected"),
    [
        (["A | x", "A | other", "B | other"], [], ["A | x", "A | other", "B | other"]),
        (["A|x", "A|y", "B|z"], [], ["A|x", "A|y", "B|z"]),
        (["A > x", "B::y", "C/z"], [], ["A > x", "B::y", "C/z"]),
        (["A|x", "B|z"], ["A", "B", "x", "z"], ["A", "x", "B", "z"]),
        (["A|urgent", "B|urgent"], [], ["A", "urgent", "B"]),
        (["1", "01", "1.0"], [], ["1", "01", "1.0"]),
        (["1", "1.0", "2.0"], [], ["1", "2.0"]),
        (["1.0", "2024.0"], ["1", "2024"], ["1", "2024"]),
        (["1.0", "1"], ["1", "1.0"], ["1.0", "1"]),
        (["NA", "EMEA"], [], ["NA", "EMEA"]),
    ],
)
def test_label_parsing_depends_on_the_whole_column(read_data, cells, routes, expected):
    data = read_data("text,label\n" + "".join(f"text,{cell}\n" for cell in cells), routes=routes)
    assert list(data.label_counts) == expected


def test_equally_matching_sheets_require_a_sheet_name(tmp_path, read_data):
    sheets = {"Summary": [["Category", "Description"], ["a", "About a"]], "Tickets": [["text", "label"], ["one", "a"]]}
    path = write_workbook(tmp_path / "a.xlsx", sheets)
    with pytest.raises(AmbiguousSheetError, match='--sheet "Tickets"') as raised:
        read_cases(path)
    assert raised.value.candidates == ["Summary", "Tickets"]
    assert get_pairs(read_cases(path, sheet="tickets")) == [("one", ("a",))]
    with pytest.raises(SheetNotFoundError, match='"Summary", "Tickets"'):
        read_cases(path, sheet="Cases")
    with pytest.raises(SheetNotFoundError, match="Only a workbook"):
        read_data(CSV, sheet="Tickets")


@pytest.mark.parametrize("content", ["text,label\nfails,{},a\n", "text,token\nfails,{}\n"])
def test_errors_contain_no_part_of_a_secret(read_data, content):
    with pytest.raises(SetupError) as raised:
        read_data(content.format(FAKE_SECRETS["github"]))
    assert "[hidden]" in str(raised.value)
    assert FAKE_SECRETS["github"][:10] not in str(raised.value)


def test_labels_and_notes_contain_no_secret(read_data):
    data = read_data(f"text,label\nfails,{FAKE_SECRETS['stripe']}\n")
    assert list(data.label_counts) == ["[hidden]"]
    assert FAKE_SECRETS["stripe"][:12] not in str(data.notes)
