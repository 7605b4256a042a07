from routelings.runner.events import Span
from routelings.runner.record import TraceStep
from routelings.views.case import format_step_summary, merge_repeated_steps


def build_step(index, model_name="small", error=""):
    span = Span(id=index, parent_id=None, kind="agent", name="extractor", start=index, end=index + 1, error=error)
    request = Span(id=100 + index, parent_id=index, kind="chat", name=model_name, start=index, input_tokens=10, cost=0)
    return TraceStep(span=span, depth=0, request_spans=(request,))


def test_long_repetition_is_merged_for_each_model():
    steps = [build_step(index, "small" if index < 6 else "large") for index in range(13)]
    small, large = merge_repeated_steps(steps)
    assert (small.span.start, small.span.end, large.span.end) == (0, 6, 13)
    assert format_step_summary(large).endswith("70 tokens · 7 calls")


def test_short_repetitions_and_failed_steps_keep_their_rows():
    steps = [build_step(index, error="timeout" if index == 5 else "") for index in range(11)]
    assert merge_repeated_steps(steps) == steps
