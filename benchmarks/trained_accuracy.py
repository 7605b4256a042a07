"""The trained classifier's accuracy, calibration and abstention on public datasets, beside the TF-IDF baseline.

    python -m benchmarks.trained_accuracy [DATASET...]

ROUTELINGS_BENCH_DATA is a directory with the files that `DATASETS` names, and clinc150_out_of_scope.csv. Banking77 has
only a training file: every fifth row is held out. The method was developed on the training rows alone.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import mean

from routelings.classifier.artifact import serialize_artifact
from routelings.classifier.trained import TrainedClassifier
from routelings.datasets.cases import Case, read_cases
from routelings.lab.training.baseline import predict_baseline
from routelings.lab.training.report import compute_calibration_error
from routelings.lab.training.train import train_classifier
from routelings.models.matcher.parsed_prompt import ParsedLabel, ParsedPrompt
from routelings.models.matcher.scoring import LabelScorer
from routelings.models.matcher.single_label import choose_label
from routelings.models.trained.loading import load_encoder

from benchmarks.figures import Measurement, print_report

# The training file, the scored file and the target accuracy.
DATASETS = {
    "CLINC150": ("clinc150_train", "clinc150_val", 0.965),
    "Banking77": ("banking77_train", None, 0.94),
    "SOFMattress": ("hint3_sofmattress_train", "hint3_sofmattress_test", 0.77),
    "NLBSE": ("nlbse_issues_train", "nlbse_issues_test", None),
    "xSID-en": ("xsid_en_train", "xsid_en_test", None),
    "xSID-de": ("xsid_de_train", "xsid_de_test", None),
    "xSID-zh": ("xsid_zh_train", "xsid_zh_test", None),
}
FEW_SHOT_DATASETS = ("CLINC150", "Banking77", "SOFMattress")
FLIPPED_DATASETS = ("Banking77", "SOFMattress", "NLBSE", "xSID-en")


def _read_dataset(directory: Path, name: str) -> tuple[list[Case], list[Case]]:
    training_file, scored_file, _ = DATASETS[name]
    cases = read_cases(directory / f"{training_file}.csv").cases
    if scored_file is None:
        return [case for index, case in enumerate(cases) if index % 5], cases[::5]
    scored = read_cases(directory / f"{scored_file}.csv").cases
    return cases, [case for case in scored if case.labels != ("NO_NODES_DETECTED",)]


def _train(cases: Sequence[Case]) -> TrainedClassifier:
    artifact = train_classifier(cases).artifact
    return TrainedClassifier(artifact, load_encoder(artifact.encoder_name))


def _compute_accuracy(predictions: Iterable[Sequence[str]], cases: Sequence[Case]) -> float:
    return mean(labels[0] in case.labels for labels, case in zip(predictions, cases, strict=True))


def _measure_few_shot(name: str, training: Sequence[Case], scored: Sequence[Case]) -> Measurement:
    by_label: dict[str, list[Case]] = {}
    for case in Random(0).sample(training, len(training)):
        by_label.setdefault(case.labels[0], []).append(case)
    classifier = _train([case for cases in by_label.values() for case in cases[:5]])
    entries = (
        ParsedLabel(label=label, examples=tuple(case.text for case in cases[:5])) for label, cases in by_label.items()
    )
    scorer = LabelScorer(ParsedPrompt(labels=tuple(entries)))
    scored = scored[:: max(1, len(scored) // 1000)]
    accuracy = _compute_accuracy((classifier.classify(case.text).routes for case in scored), scored)
    matcher_accuracy = _compute_accuracy((choose_label(scorer, case.text).labels for case in scored), scored)
    target = f"≥ the matcher's {matcher_accuracy:.1%}"
    return Measurement(f"{name}: five rows a route", f"{accuracy:.1%}", target, accuracy >= matcher_accuracy)


def _measure_suspects(name: str, cases: Sequence[Case]) -> Measurement:
    random = Random(0)
    labels = sorted({case.labels[0] for case in cases})
    flipped_indices = set(random.sample(range(len(cases)), len(cases) // 10))
    noisy_cases = [
        replace(case, labels=(random.choice([label for label in labels if label not in case.labels]),))
        if index in flipped_indices
        else case
        for index, case in enumerate(cases)
    ]
    suspects = train_classifier(noisy_cases).report.suspects
    found_count = sum(suspect.row_index in flipped_indices for suspect in suspects)
    recall = found_count / len(flipped_indices)
    precision = found_count / max(len(suspects), 1)
    value = f"{recall:.0%} found, at {precision:.0%} precision"
    return Measurement(f"{name}: 10% of labels flipped", value, "≥ 80%, at ≥ 80%", min(recall, precision) >= 0.8)


def run_benchmark(names: Sequence[str]) -> Iterable[Measurement]:
    if not (directory := os.environ.get("ROUTELINGS_BENCH_DATA")):
        yield Measurement("the trained classifier", "not measured: set ROUTELINGS_BENCH_DATA")
        return
    error_ratios = []
    for name in names:
        training, scored = _read_dataset(Path(directory), name)
        texts = [case.text for case in scored]
        classifier = _train(training)
        results = classifier.classify_batch(texts)
        is_correct = [result.route in case.labels for result, case in zip(results, scored, strict=True)]
        accuracy = mean(is_correct)
        megabytes = len(serialize_artifact(classifier.artifact)) / 1e6
        value = f"{accuracy:.1%} of {len(scored):,} rows; {classifier.artifact.encoder_name}, {megabytes:.1f} MB"
        if target := DATASETS[name][2]:
            yield Measurement(f"{name}: accuracy", value, f"≥ {target:.1%}", accuracy >= target)
        else:
            yield Measurement(f"{name}: accuracy", value)

        baseline_accuracy = _compute_accuracy(predict_baseline(training, texts), scored)
        error_ratios.append((1 - accuracy) / (1 - baseline_accuracy))
        value = f"{error_ratios[-1]:.2f} × (TF-IDF's accuracy: {baseline_accuracy:.1%})"
        yield Measurement(f"{name}: errors against TF-IDF", value, "≤ 1 ×", error_ratios[-1] <= 1)
        predictions = [(result.confidence, correct) for result, correct in zip(results, is_correct, strict=True)]
        error = compute_calibration_error(predictions)
        yield Measurement(f"{name}: calibration error", f"{error:.3f}", "≤ 0.03", error <= 0.03)

        if name == "CLINC150":
            out_of_scope = read_cases(Path(directory, "clinc150_out_of_scope.csv"), need_labels=False).rows
            rejected = mean(classifier.classify(case.text).below_threshold for case in out_of_scope)
            kept = mean(correct and confidence >= classifier.artifact.threshold for confidence, correct in predictions)
            value = f"{rejected:.1%} rejected; {kept:.1%} of in-scope rows accepted and correct"
            is_met = rejected >= 0.85 and kept >= 0.9
            yield Measurement(f"{name}: out of scope, at the default threshold", value, "≥ 85%; ≥ 90%", is_met)
        if name in FEW_SHOT_DATASETS:
            yield _measure_few_shot(name, training, scored)
        if name in FLIPPED_DATASETS:
            yield _measure_suspects(name, training)
    ratio = mean(error_ratios)
    yield Measurement(f"errors against TF-IDF, mean of {len(names)} sets", f"{ratio:.2f} ×", "≤ 0.75 ×", ratio <= 0.75)


if __name__ == "__main__":
    print_report(run_benchmark(sys.argv[1:] or list(DATASETS)))
