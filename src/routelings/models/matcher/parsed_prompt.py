"""The result of parsing a prompt. It has no heavy imports, so front ends may import it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self


class SentenceStatus(StrEnum):
    DESCRIPTION = "description"
    EXAMPLE = "example"
    EXCLUSION = "exclusion"
    INSTRUCTION = "instruction"  # only an LLM follows it


@dataclass(frozen=True, kw_only=True)
class ParsedSentence:
    text: str
    statuses: tuple[SentenceStatus, ...]
    """Several for a sentence such as "billing: refunds, not outages". `INSTRUCTION` is never combined."""
    labels: tuple[str, ...] = ()
    is_override: bool = False
    """Whether it is an instruction that cancels the descriptions, such as "always answer billing"."""


@dataclass(frozen=True, kw_only=True)
class ParsedLabel:
    label: str
    member_name: str = ""
    """The name of the enum member whose value is `label`, if the prompt uses it."""
    phrases: tuple[str, ...] = ()
    """The topics that the label covers."""
    examples: tuple[str, ...] = ()
    exclusions: tuple[str, ...] = ()
    """The topics and examples that count as evidence against the label."""
    catch_all: bool = False

    @property
    def name(self) -> str:
        return self.member_name or self.label

    @property
    def is_described(self) -> bool:
        return bool(self.phrases or self.examples or self.catch_all)


@dataclass(frozen=True, kw_only=True)
class ParsedPrompt:
    labels: tuple[ParsedLabel, ...]
    sentences: tuple[ParsedSentence, ...] = ()

    @property
    def undescribed_labels(self) -> list[str]:
        return [entry.label for entry in self.labels if not entry.is_described]

    @property
    def instruction_count(self) -> int:
        return sum(SentenceStatus.INSTRUCTION in sentence.statuses for sentence in self.sentences)

    def to_json(self) -> dict[str, Any]:
        labels = [
            {
                "label": entry.label,
                "member_name": entry.member_name,
                "phrases": list(entry.phrases),
                "examples": list(entry.examples),
                "exclusions": list(entry.exclusions),
                "catch_all": entry.catch_all,
            }
            for entry in self.labels
        ]
        sentences = [
            {
                "text": sentence.text,
                "statuses": [status.value for status in sentence.statuses],
                "labels": list(sentence.labels),
                "is_override": sentence.is_override,
            }
            for sentence in self.sentences
        ]
        return {"labels": labels, "sentences": sentences}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        labels = tuple(
            ParsedLabel(
                label=entry["label"],
                member_name=entry["member_name"],
                phrases=tuple(entry["phrases"]),
                examples=tuple(entry["examples"]),
                exclusions=tuple(entry["exclusions"]),
                catch_all=entry["catch_all"],
            )
            for entry in data["labels"]
        )
        sentences = tuple(
            ParsedSentence(
                text=sentence["text"],
                statuses=tuple(map(SentenceStatus, sentence["statuses"])),
                labels=tuple(sentence["labels"]),
                is_override=sentence["is_override"],
            )
            for sentence in data["sentences"]
        )
        return cls(labels=labels, sentences=sentences)
