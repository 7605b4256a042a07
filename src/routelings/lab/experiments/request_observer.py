"""The request hook of one task: records whether an LLM routed it, and scores a training row out of fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from routelings.classifier.classification import Classification
from routelings.classifier.trained import TrainedClassifier
from routelings.lab.experiments.concurrency import disable_retries
from routelings.models.matcher.conversation import parse_conversation
from routelings.models.specs import get_trained_path, normalize_spec, uses_matcher
from routelings.models.trained.model import TrainedModel, read_classifier_file
from routelings.runner.case import InterceptedRequest


class OutOfFoldModel(TrainedModel):
    """Responds with the prediction for `row_text` of the cross-validation fold that did not train on it."""

    def __init__(self, path: Path, row_text: str, *, is_timed: bool) -> None:
        super().__init__(path)
        self._row_text = row_text
        self._is_timed = is_timed

    def classify_text(self, classifier: TrainedClassifier, text: str) -> Classification:
        if self._is_timed:
            classifier.classify(text)  # reading a stored prediction would understate the latency
        classification = classifier.classify_out_of_fold(self._row_text)
        assert classification
        return replace(classification, top_words=classifier.find_top_words(text, classification.route))


@dataclass(kw_only=True)
class RequestObserver:
    text: str
    redact_text: Callable[[str], str]  # training rows are redacted
    is_scored: bool
    is_timed: bool
    used_llm: bool = False
    is_out_of_fold: bool = False

    def handle_request(self, request: InterceptedRequest) -> InterceptedRequest:
        spec = request.spec and normalize_spec(request.spec)
        if spec and (path := get_trained_path(spec)):
            return self._substitute_out_of_fold_model(request, path) if self.is_scored else request
        if not request.is_after_route:
            self.used_llm |= request.is_free_text or not uses_matcher(spec) if spec else request.is_remote
        return disable_retries(request)

    def _substitute_out_of_fold_model(self, request: InterceptedRequest, path: Path) -> InterceptedRequest:
        artifact = read_classifier_file(path)
        # The router may have rewritten the task's text.
        for text in dict.fromkeys([self.text, parse_conversation(request.messages, request.parameters).text]):
            for row_text in dict.fromkeys([text, self.redact_text(text)]):
                if artifact.contains_row(row_text):
                    self.is_out_of_fold = True
                    return replace(request, model=OutOfFoldModel(path, row_text, is_timed=self.is_timed))
        return request
