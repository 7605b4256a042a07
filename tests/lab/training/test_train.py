import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from routelings.classifier.artifact import DamagedArtifactError, NewerArtifactError, read_artifact, serialize_artifact
from routelings.classifier.trained import TrainedClassifier
from routelings.datasets.cases import Case
from routelings.lab.training import train
from routelings.lab.training.baseline import cross_validate_baseline, predict_baseline
from routelings.lab.training.options import TrainingDataError, TrainingOptions
from routelings.lab.training.train import train_classifier
from routelings.models.trained.loading import load_encoder
from routelings.models.trained.model import open_classifier

pytestmark = pytest.mark.slow

PHRASES = {
    "billing": ["my invoice is wrong", "I was charged twice", "refund my payment", "the invoice has an extra charge"],
    "login": ["I forgot my password", "I cannot log in", "reset my password", "my login is locked"],
    "shipping": ["where is my parcel", "the delivery is late", "track my parcel", "the delivery never arrived"],
}
TEMPLATES = ["{}", "hello, {}", "{}, please help", "urgent: {}", "{} since Monday"]
CASES = [
    Case(text=template.format(phrase), labels=(label,))
    for label, phrases in PHRASES.items()
    for phrase, template in product(phrases, TEMPLATES)
]
QUERIES = {"billing": "wrong charge on my invoice", "login": "I need a new password", "shipping": "my parcel is late"}
NOISE = ["", " \n", "?!?", "qwer zxcv hjkl", "8421 993", "🙂🙂", "\ud800", "the the the", "x" * 100_000]


def create_classifier(cases, **options):
    return TrainedClassifier(train_classifier(cases, TrainingOptions(**options)).artifact, load_encoder("english"))


@pytest.fixture(scope="module")
def result(cache_directory):
    return train_classifier(CASES)


@pytest.fixture
def artifact_path(result, tmp_path):
    path = tmp_path / "desk.classifier"
    path.write_bytes(serialize_artifact(result.artifact))
    return path


def test_stored_classifier_routes_new_texts_and_explains(result, artifact_path):
    classifier = open_classifier(artifact_path)
    texts = list(QUERIES.values())
    results = classifier.classify_batch(texts)
    assert [(item.route, item.below_threshold) for item in results] == [(label, False) for label in QUERIES]
    assert results == TrainedClassifier(result.artifact, load_encoder("english")).classify_batch(texts)
    assert classifier.predict_proba(texts).sum(axis=1) == pytest.approx(1)
    assert classifier.classify(QUERIES["login"]).top_words[0] == "password"
    assert classifier.classify(QUERIES["login"], threshold=1).below_threshold
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(classifier.classify_batch, [texts] * 8)) == [results] * 8
    with pytest.raises(TypeError, match="not one str"):
        classifier.classify_batch("a text")


@pytest.mark.parametrize("cases", [CASES, CASES[:23]], ids=["balanced", "skewed"])
def test_noise_is_never_confident(cases):
    results = create_classifier(cases).classify_batch(NOISE)
    assert all(item.below_threshold for item in results)
    assert max(item.confidence for item in results) < 0.3


def test_artifact_is_deterministic_and_has_no_text(artifact_path):
    content = artifact_path.read_bytes()
    assert serialize_artifact(train_classifier(CASES).artifact) == content
    payload = zlib.decompress(content[17:])
    assert b"billing" in payload
    assert not any(word in payload for word in (b"invoice", b"password", b"parcel"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"version https://git-lfs.github.com/spec/v1\n",
        lambda content: content[:-1],
        lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
        lambda content: content[:17] + zlib.compress(zlib.decompress(content[17:]) + b"\0"),
    ],
)
def test_damaged_artifact_is_rejected(artifact_path, damage):
    artifact_path.write_bytes(damage(artifact_path.read_bytes()))
    with pytest.raises(DamagedArtifactError) as error:
        read_artifact(artifact_path)
    assert error.value.path == artifact_path


def test_newer_artifact_is_rejected(artifact_path):
    content = artifact_path.read_bytes()
    artifact_path.write_bytes(content[:11] + b"\x09\x00" + content[13:])
    with pytest.raises(NewerArtifactError) as error:
        read_artifact(artifact_path)
    assert error.value.version == 9


def test_out_of_fold_predictions_are_stored(result, artifact_path):
    classifier = open_classifier(artifact_path)
    assert [classifier.classify_out_of_fold(f"{case.text.upper()}!") for case in CASES] == result.report.out_of_fold
    assert classifier.classify_out_of_fold(QUERIES["login"]) is None


def test_arbitrary_labels_score_at_chance_despite_duplicates():
    labels = np.random.default_rng(0).permutation([case.labels[0] for case in CASES]).tolist()
    cases = [Case(text=case.text, labels=(label,)) for case, label in zip(CASES, labels, strict=True)]
    report = train_classifier([*cases, *(replace(case, text=f"{case.text}?") for case in cases)]).report
    assert report.accuracy < 0.55
    assert report.coverage < 0.3


def test_wrong_label_is_a_suspect_and_progress_completes():
    progress = []
    report = train_classifier([replace(CASES[0], labels=("login",)), *CASES[1:]], on_progress=progress.append).report
    [suspect] = json.loads(json.dumps(report.to_document()))["suspect_labels"]
    assert (suspect["text"], suspect["predicted_labels"]) == (CASES[0].text, ["billing"])
    assert [point.row_count for point in report.learning_curve] == pytest.approx([12, 24, 48], abs=2)
    assert {step.stage for step in progress if step.done_count == step.total_count} == {"Embedding", "Fitting"}


@pytest.mark.parametrize("row_counts", [(2, 2, 2), (1, 1, 1), (4, 4, 1), (2, 2, 0)])
def test_trains_on_few_rows(row_counts):
    cases = [
        Case(text=phrase, labels=(label,))
        for label, row_count in zip(PHRASES, row_counts, strict=True)
        for phrase in PHRASES[label][:row_count]
    ]
    classifier = create_classifier(cases)
    assert tuple(classifier.classify(QUERIES[label]).route for label in classifier.labels) == classifier.labels


def test_multi_label_rows_give_several_routes():
    pairs = product(PHRASES["billing"], PHRASES["shipping"])
    cases = [*CASES, *(Case(text=" and ".join(pair), labels=("billing", "shipping")) for pair in pairs)]
    classifier = create_classifier(cases)
    text = "the parcel is late and I was charged twice"
    assert set(classifier.classify(text).routes) == {"billing", "shipping"}
    assert classifier.classify(QUERIES["billing"]).routes == ("billing",)
    assert predict_baseline(cases, [text]) == [("billing", "shipping")]


def test_unfamiliar_text_goes_to_the_out_of_scope_label():
    texts = ["tell me a joke", "who won the match", "what is the weather like", "sing a song", "how tall is Everest"]
    classifier = create_classifier([*CASES, *(Case(text=text, labels=("Out of scope",)) for text in texts)])
    assert classifier.classify("my sourdough starter is not rising").out_of_scope
    assert not classifier.classify(QUERIES["shipping"]).out_of_scope
    assert classifier.classify("").confidence == 0


def test_long_tickets_are_routed_by_their_subject():
    body = "I have been a customer for many years and would be grateful for an answer. " * 8
    classifier = create_classifier([replace(case, text=f"{case.text}\n{body}") for case in CASES[::3]])
    assert [classifier.classify(f"{query}\n{body}").route for query in QUERIES.values()] == list(QUERIES)


@pytest.mark.parametrize("best_encoder", ["english", "multilingual"])
def test_cross_validation_selects_the_encoder_for_another_language(monkeypatch, best_encoder):
    def embed_texts(texts, name, on_progress):
        vectors = np.random.default_rng(0).normal(size=(len(texts), 8)).astype(np.float32)
        if name == best_encoder:
            vectors[np.arange(len(texts)), np.arange(len(texts)) % 2] += 9
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    monkeypatch.setattr(train, "embed_texts", embed_texts)
    cases = [Case(text=f"我的订单还没有到{chr(0x4E00 + index)}", labels=("ab"[index % 2],)) for index in range(20)]
    assert train_classifier(cases).artifact.encoder_name == best_encoder


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        ([], {}, "at least 2 labels"),
        (CASES[:5], {}, "at least 2 labels"),
        ([*CASES, Case(text="a text", labels=())], {}, "index 60"),
        ([Case(text="same", labels=(label,)) for label in "ab"], {}, "the same text"),
        (CASES, {"encoder_name": "tiny"}, "no encoder 'tiny'"),
        (CASES, {"out_of_scope_label": "spam"}, "label 'spam'"),
    ],
)
def test_unusable_input_is_explained(cases, options, message):
    with pytest.raises(TrainingDataError, match=message):
        train_classifier(cases, TrainingOptions(**options))


def test_baseline_predicts_each_row_out_of_fold():
    predictions = cross_validate_baseline([*CASES, Case(text="cancel the newsletter", labels=("marketing",))])
    assert predictions[:-1] == [case.labels for case in CASES]
    assert predictions[-1] != ("marketing",)
