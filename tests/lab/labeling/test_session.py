import threading

import pytest
from routelings.core.errors import SetupError
from routelings.datasets.columns import ColumnSelection
from routelings.datasets.label_file import LabelFile, RowConflictError
from routelings.lab.labeling.pool import MAX_SAMPLE_SIZE, LabelingContext, select_next_rows
from routelings.lab.labeling.session import LabelingSession
from routelings.models.settings import Settings


def rank_alphabetically(job):
    return dict.fromkeys(sorted(job.unlabelled_texts)[: job.row_count], ("route 11", "deleted route"))


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "tickets.csv"
    path.write_text("text,label\nc,\na,\nb,\nd,Tech Support\n")
    return path


def open_file(path, run_job):
    return LabelFile(path, ColumnSelection()), LabelingContext(root=path.parent, settings=Settings(), run_job=run_job)


def start_session(path, run_job=rank_alphabetically):
    session = LabelingSession(*open_file(path, run_job))
    session.wait_for_ranking()
    return session


def test_answers_are_saved_at_once_and_undone_in_reverse_order(path):
    content = path.read_text()
    session = start_session(path)
    session.label_row(session.parse_routes("tech_support"))
    session.skip_row()
    session.label_row(session.parse_routes("biling | Tech Support"))
    assert path.read_text() == "text,label\nc,biling|Tech Support\na,Tech Support\nb,\nd,Tech Support\n"
    assert (session.current_row, session.routes) == (None, ["Tech Support", "biling"])
    for expected_text in "cba":
        session.undo_answer()
        assert session.current_row.text == expected_text
    assert (session.undo_answer(), session.routes, path.read_text()) == (None, ["Tech Support"], content)


def test_an_empty_route_name_is_rejected(path):
    with pytest.raises(SetupError, match="not a route name"):
        start_session(path).parse_routes(" | ")


def test_no_answer_waits_for_a_ranking(path):
    path.write_text("text\n" + "".join(f"row {index:05}\n" for index in range(10_000)))
    jobs = []
    release = threading.Event()

    def block_after_first_job(job):
        jobs.append(job)
        assert len(jobs) == 1 or release.wait(60)
        return dict(list(rank_alphabetically(job).items())[:3])

    session = start_session(path, block_after_first_job)
    try:
        for _ in range(12):
            session.label_row(["x"])
        assert (session.count_labelled_rows(), len(jobs)) == (12, 2)
        assert (len(jobs[1].unlabelled_texts), len(jobs[1].labels_by_text)) == (MAX_SAMPLE_SIZE, 1)
    finally:
        release.set()


def test_a_later_ranking_replaces_the_first_and_its_failure_is_reported(path):
    path.write_text("text\n" + "".join(f"{letter}\n" for letter in "abcdefg"))
    threads = []

    def run_job(job):
        threads.append(threading.current_thread())
        if len(threads) == 3:
            raise MemoryError
        return dict.fromkeys(sorted(job.unlabelled_texts, reverse=len(threads) == 2), ())

    session = start_session(path, run_job)
    for route in "xyz":
        session.label_row([route])
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            if thread.name == "ranking":
                thread.join()
    assert [answer.key.text for answer in session.history] == ["a", "b", "g"]
    assert (type(session.ranking_error), session.current_row.text) == (MemoryError, "f")


def test_many_routes_put_the_likeliest_first_and_can_be_searched(path):
    path.write_text("text,label\na,\nb,\n" + "".join(f"t{index},route {index:02}\n" for index in range(12)))
    session = start_session(path)
    assert session.get_shortcut_routes() == ["route 11", *(f"route {index:02}" for index in range(9))]
    assert session.search_routes("10 rou") == ["route 10"]


def test_an_outside_edit_moves_on_and_is_reported(path):
    session = start_session(path)
    session.label_row(["x"])
    path.write_text("text,label\na,\nb,theirs\n")
    with pytest.raises(RowConflictError):
        session.label_row(["x"])
    assert "It cleared 1 label" in session.check_for_outside_edit()
    assert (session.check_for_outside_edit(), session.current_row.text) == (None, "a")
    assert "theirs" in session.routes


def test_next_rows_put_repeated_texts_last(path):
    path.write_text("text,label\nb,\nb,\nc,x\nc,\na,\n")
    file, context = open_file(path, rank_alphabetically)
    assert [file.rows[key].index for key in select_next_rows(file, context, 99)] == [4, 0, 1, 3]
