"""Replace labels and quoted examples with placeholders.

Later passes therefore cannot mistake punctuation inside a label or an example for the prompt's syntax, or a label's
name inside an example for a mention.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

MENTION = re.compile(r"\x01(\d+)\x02")
QUOTE = re.compile(r"\x03(\d+)\x04")
LABEL = r"\x01\d+\x02"  # `MENTION` without a group, for use in other patterns
END_OF_SECTION = "\x05"  # terminates the current description
INPUT_KEYS = r"q|query|question|input|user|customer|text|message|ticket|request"
TAG = r"</?[A-Za-z][\w-]*+(?:\s[^<>\n]*+)?/?>"

_QUOTED = (
    r'(?<![\w\\])"(?:[^"\\\n]|\\.)*+"'
    r'|(?<![\w\\])"(?=\w)[^"\n]*+\n[^"\n]*+(?<=\S)"(?!\w)'
    r"|(?<!\w)'(?=\S)(?:[^'\n]|(?<=\w)'(?=\w))*+'(?!\w)|“[^“”]*+”|‘(?:[^‘’\n]|’(?=\w))*+’|«[^«»]*+»|`[^`\n]++`"
)
_EXAMPLE_INPUT = (
    rf"(?P<key>\b(?:{INPUT_KEYS}): )(?P<asked>[^\n\"“]{{1,400}}+)(?=\n\s*+(?:a|answer|output|label|category|route):)"
)
_EMPHASIS = re.compile(r"\*\*|__|(?<=\x02)[*_\]]|[*_\[](?=\x01)")
_TYPO_SCAN_CHARACTERS = 10_000
_ROLE = r"(?:[_ ](?:expert|agent|specialist|team))?"


@dataclass(frozen=True, kw_only=True)
class LabelMention:
    label: str
    source_text: str
    is_marked: bool
    """Whether quotes, emphasis, capitals or a role ("the billing team") mark it as a name."""


def normalize_label(label: str) -> str:
    """Convert `lost_card`, `lost-card` or `LostCard` to "lost card"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", label).lower().split())


class Masker:
    """The placeholders of one prompt: `MENTION` indexes `mentions`, and `QUOTE` indexes `quotes`."""

    def __init__(self, prompt: str, labels: Sequence[str]) -> None:
        self.mentions: list[LabelMention] = []
        self.quotes: list[str] = []
        self._labels = {normalize_label(label): label for label in labels} | {label: label for label in labels}
        self._labels = _find_misspellings(prompt, self._labels) | self._labels
        self._labels.pop("", None)
        names = "|".join(
            _build_name_pattern(name) for name in sorted(self._labels, key=len, reverse=True) if name.strip()
        )
        label = rf"(?<![^\W_])(?P<name>{names or '(?!)'})(?:s|ist)?(?P<role>{_ROLE})(?![^\W_]|['’]\w)"
        self._tokens = re.compile(rf"{label}|(?P<quoted>{_QUOTED})|{TAG}|{_EXAMPLE_INPUT}", re.IGNORECASE)

    def mask_text(self, text: str) -> str:
        """Mask the labels and quotes of `text`, except inside XML tags."""
        text = re.sub(r"\r\n?", "\n", re.sub(r"[\x00-\x05]", " ", text))
        return _EMPHASIS.sub("", self._tokens.sub(self._mask_token, text))

    def unmask_text(self, text: str) -> str:
        text = MENTION.sub(lambda match: self.mentions[int(match[1])].source_text, text)
        return QUOTE.sub(lambda match: f'"{self.quotes[int(match[1])]}"', text)

    def list_labels(self, text: str) -> list[str]:
        """Return the label of each mention in the masked `text`."""
        return [self.mentions[int(index)].label for index in MENTION.findall(text)]

    def find_label(self, source_text: str) -> str | None:
        return (
            self._labels.get(source_text)
            or self._labels.get(normalize_label(source_text))
            or self._labels.get(source_text.lower())
        )

    def add_mention(self, label: str, source_text: str, *, is_marked: bool = True) -> str:
        self.mentions.append(LabelMention(label=label, source_text=source_text, is_marked=is_marked))
        return f"\x01{len(self.mentions) - 1}\x02"

    def add_quote(self, text: str) -> str:
        self.quotes.append(text)
        return f"\x03{len(self.quotes) - 1}\x04"

    def _mask_token(self, match: re.Match[str]) -> str:
        if match["asked"]:
            return match["key"] + self.add_quote(match["asked"])
        if match["quoted"]:
            return self._mask_quote(match)
        if not match["name"] or (label := self.find_label(match["name"])) is None:
            return match[0]
        before = match.string[max(match.start() - 1, 0) : match.start()]
        is_uppercase = match["name"].isupper() and not label.isupper()
        return self.add_mention(label, match[0], is_marked=bool(match["role"]) or before in ("*", "[") or is_uppercase)

    def _mask_quote(self, match: re.Match[str]) -> str:
        inner = _strip_quotes(match[0])
        if (label := self.find_label(inner) or self.find_label(inner.strip(" .,:"))) is not None:
            return self.add_mention(label, label) + (inner[-1] if inner != label and inner[-1] in ".,:" else "")
        return self.add_quote(inner)


def _find_misspellings(prompt: str, labels: Mapping[str, str]) -> dict[str, str]:
    """Map misspelled entry names ("biling:") to labels that `prompt` never spells correctly."""
    lowered = prompt.lower()
    heads = set(re.findall(r"\b[^\W\d_]{4,}+(?=\W{0,3}[:=])", lowered[:_TYPO_SCAN_CHARACTERS])) - labels.keys()
    return {
        head: label
        for name, label in labels.items()
        if name.isalpha() and len(name) > 4 and name.lower() not in lowered
        for head in get_close_matches(name, [head for head in heads if head[0] == name[0]], n=1, cutoff=0.82)
    }


def _build_name_pattern(name: str) -> str:
    if not any(map(str.isalnum, name)):  # a label such as "?" matches only at the start of an entry
        return rf"(?:(?<=- )|(?<![^\n])){re.escape(name)}(?=:)"
    return "[ _-]".join(re.escape(word) for word in name.split(" "))


def _strip_quotes(quoted: str) -> str:
    try:
        return str(json.loads(quoted, strict=False))
    except ValueError:
        return quoted[1:-1]
