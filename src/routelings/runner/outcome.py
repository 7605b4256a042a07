"""The result of one case: the type that every report scores and stores."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Self

from routelings.runner.events import ABSTAIN_LABEL


class OutcomeKind(Enum):
    ROUTED = auto()
    ABSTAINED = auto()  # the router printed `[route] ?`, or finished without a `[route]` line
    FALLBACK = auto()  # the router marked its route `(fallback)`: a default, not a classifier's choice
    ROUTER_ERROR = auto()  # the router raised, or exceeded a limit
    PROVIDER_ERROR = auto()  # a model request failed or was cancelled, whether or not the router caught that


@dataclass(frozen=True, kw_only=True, slots=True)
class CaseOutcome:
    labels: tuple[str, ...] = ()  # empty without a `[route]` line; (NOT_ROUTED,) for `[route] ?`
    reasoning: str = ""
    confidence: float | None = None
    fallback: bool = False
    error: str = ""  # the message of a router error or a provider error
    provider_failed: bool = False
    answer: str = ""
    seconds: float = 0.0
    calls: int = 0  # model requests sent, including those that failed
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0  # US dollars; None if a price is unknown
    stand_in_cost: float | None = None  # US dollars at stand-in prices; None unless every model is built in
    models: tuple[str, ...] = ()  # the model name of each response
    used_llm: bool | None = None  # whether an LLM was called before the route; None if that was not recorded
    is_out_of_fold: bool = False  # the text is a training row, so the prediction is the cross-validation's

    @property
    def kind(self) -> OutcomeKind:
        if self.provider_failed:
            return OutcomeKind.PROVIDER_ERROR
        if self.error:
            return OutcomeKind.ROUTER_ERROR
        if self.fallback:
            return OutcomeKind.FALLBACK
        return OutcomeKind.ABSTAINED if self.labels in ((), (ABSTAIN_LABEL,)) else OutcomeKind.ROUTED

    @property
    def is_prediction(self) -> bool:
        """Whether `labels` is the router's decision, and so may be scored or written as a label."""
        return self.kind in (OutcomeKind.ROUTED, OutcomeKind.ABSTAINED)

    def to_json(self) -> dict[str, Any]:
        """Encode with the version-1 keys of journals and saved benches, which do not record an error's origin."""
        return {
            "labels": list(self.labels),
            "reasoning": self.reasoning,
            "confidence": self.confidence,
            "fallback": self.fallback,
            "error": self.error,
            "answer": self.answer,
            "seconds": self.seconds,
            "calls": self.calls,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cost": self.cost,
            "stand_in_cost": self.stand_in_cost,
            "models": list(self.models),
            "used_llm": self.used_llm,
            "out_of_fold": self.is_out_of_fold,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Decode the result of `to_json`. Any stored error has the kind `ROUTER_ERROR`."""
        return cls(
            labels=tuple(data["labels"]),
            reasoning=data["reasoning"],
            confidence=data["confidence"],
            fallback=data["fallback"],
            error=data["error"],
            answer=data["answer"],
            seconds=data["seconds"],
            calls=data["calls"],
            input_tokens=data["input_tokens"],
            output_tokens=data["output_tokens"],
            cost=data["cost"],
            stand_in_cost=data.get("stand_in_cost"),
            models=tuple(data["models"]),
            used_llm=data.get("used_llm"),
            is_out_of_fold=data.get("out_of_fold", False),
        )
