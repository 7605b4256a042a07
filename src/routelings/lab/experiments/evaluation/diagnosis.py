"""What an eval adds from a router's training rows: a TF-IDF baseline and suspected label errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from routelings.core.errors import SetupError, to_setup_error
from routelings.core.store import Document, StoredFormat, VersionedJsonStore
from routelings.datasets.cases import Case
from routelings.lab.experiments.context import BatchProgress, ExperimentContext
from routelings.lab.experiments.correctness import is_correct
from routelings.lab.experiments.evaluation.plan import EvalPlan
from routelings.lab.experiments.evaluation.scores import EvalScores
from routelings.lab.experiments.task import compute_digest
from routelings.lab.scaffold.stored_rows import read_stored_cases
from routelings.lab.training.suspects import SuspectLabel
from routelings.runner.jobs import Job, JobFailedError

type Predictions = Mapping[int, Sequence[str]]
"""Predicted labels by index of the text."""


@dataclass(frozen=True, kw_only=True)
class PredictTfidfJob(Job[Predictions]):
    """No text is predicted by a model that trained on it. For a large training set, only some texts are predicted."""

    handler = "routelings.lab.experiments.evaluation.diagnosis_handlers:predict_tfidf"

    training_cases: Sequence[Case] = field(repr=False)
    texts: Sequence[str] = field(repr=False)
    timeout_seconds: float = 3600.0  # a solver may hold the GIL, and so block the event loop


@dataclass(frozen=True, kw_only=True)
class FindSuspectsJob(Job[Sequence[SuspectLabel]]):
    """Considers those of `cases` that the classifier trained on. Each `row_index` is an index of `cases`."""

    handler = "routelings.lab.experiments.evaluation.diagnosis_handlers:find_suspect_labels"

    classifier: Path
    cases: Sequence[Case] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class TfidfBaseline:
    case_count: int
    accuracy: float
    router_accuracy: float  # on the same cases


def _encode_cache(entry: tuple[str, Predictions]) -> Document:
    return {"inputs": entry[0], "predictions": list(entry[1].items())}


def _decode_cache(document: Document) -> tuple[str, Predictions]:
    return document["inputs"], {int(index): tuple(labels) for index, labels in document["predictions"]}


_CACHE_FORMAT = StoredFormat(version=1, encode=_encode_cache, decode=_decode_cache)


def compute_tfidf_baseline(context: ExperimentContext, plan: EvalPlan, scores: EvalScores) -> TfidfBaseline | None:
    """None without training rows. A failure is a notice: it must not cost the user the eval's report."""
    try:
        predictions = _predict_with_cache(context, plan, [result.case.text for result in scores.results])
    except (SetupError, OSError, JobFailedError) as error:
        cause = error.problem.message if isinstance(error, JobFailedError) else to_setup_error(error).cause
        context.on_notice(f"There is no TF-IDF baseline. {cause}")
        return None
    if not predictions:
        return None
    correct_count = sum(
        is_correct(
            scores.results[index].case.labels,
            labels if scores.multi_label else labels[:1],
            multi_label=scores.multi_label,
        )
        for index, labels in predictions.items()
    )
    return TfidfBaseline(
        case_count=len(predictions),
        accuracy=correct_count / len(predictions),
        router_accuracy=sum(scores.results[index].is_correct for index in predictions) / len(predictions),
    )


def _predict_with_cache(context: ExperimentContext, plan: EvalPlan, texts: Sequence[str]) -> Predictions:
    assert plan.dataset
    router = plan.options.target.path
    training_cases = [case for case in read_stored_cases(router, plan.job.metadata.routes) if case.labels]
    if len({label for case in training_cases for label in case.labels}) < 2:
        return {}
    name = f"evals/tfidf/{router.stem}-{compute_digest(str(router), str(plan.dataset.path.resolve()))}.json"
    store = VersionedJsonStore(
        workspace=context.workspace, name=name, format=_CACHE_FORMAT, default=None, on_notice=context.on_notice
    )
    inputs_digest = compute_digest([(case.text, case.labels) for case in training_cases], texts)
    if (entry := store.read()) and entry[0] == inputs_digest:
        return entry[1]
    context.on_event(BatchProgress(title="Fitting the TF-IDF baseline", done_count=0, total_count=1))
    job = PredictTfidfJob(root=plan.job.root, settings=plan.job.settings, training_cases=training_cases, texts=texts)
    predictions = context.worker.run_job(job, context.on_event, context.is_cancelled)
    store.update(lambda _: (inputs_digest, predictions))
    return predictions


def find_suspected_errors(context: ExperimentContext, plan: EvalPlan) -> Sequence[SuspectLabel]:
    """Each `row_index` is an index of `plan.cases`. The final rows are not listed, because they are not for tuning."""
    classifier = plan.job.metadata.classifier
    if classifier is None or plan.options.final:
        return ()
    cases = [Case(text=case.text, labels=case.labels, line=case.line) for case in plan.cases]
    job = FindSuspectsJob(root=plan.job.root, settings=plan.job.settings, classifier=classifier.path, cases=cases)
    return context.worker.run_job(job, context.on_event, context.is_cancelled)
