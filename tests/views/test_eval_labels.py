from collections import Counter
from types import SimpleNamespace

from rich.console import Console
from routelings.views.eval_routes import render_confusion


def test_confusion_row_labels_with_a_common_prefix_are_complete_at_80_columns():
    labels = ["subscription_payment_declined", "subscription_payment_duplicated"]
    scores = SimpleNamespace(
        routes=[SimpleNamespace(label=label, case_count=1) for label in labels],
        confusion=Counter({(label, labels[0]): 1 for label in labels}),
    )
    console = Console(width=76)
    with console.capture() as capture:
        console.print(render_confusion(scores))
    assert all(label in capture.get() for label in labels)
