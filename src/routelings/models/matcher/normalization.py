"""Rewrite ordinals, emoji bullets, if/else blocks, "unless" and "respectively" in a masked prompt as simpler forms."""

import re

from routelings.models.matcher.masking import MENTION, Masker

_LABEL_LIST = re.compile(r"\x01\d+\x02(?:(?:,? (?:or|and)|,) \x01\d+\x02)++")
_ORDINALS = {"first": 0, "former": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4, "latter": -1, "last": -1}
_ORDINAL = re.compile(
    r"(?i)\bthe (\w+)(?: one| label| category)?(?= (?:is for|for|if|when|covers|handles|takes|means)\b|:)"
)
_EMOJI_BULLET = re.compile(r"[\u2600-\u2793\U0001f300-\U0001faff]\ufe0f? ?(?=\x01\d+\x02 ?[:=—–-])")
_BRANCH = re.compile(r"(?im)^ *+(?:el(?=if))?((?:if|else|when)\b.{0,200}): *+\n *+(?:\w+ (?:= )?)?(\x01\d+\x02)[.;]?$")
_SENTENCE = re.compile(r"[^.\n]+")
_UNLESS = re.compile(r"(\x01\d+\x02)(?: by default)?,? unless\b", re.IGNORECASE)
_RESPECTIVELY = re.compile(r",? respectively\b", re.IGNORECASE)


def normalize_phrasing(prompt: str, masker: Masker, label_count: int) -> str:
    def rewrite_sentence(match: re.Match[str]) -> str:
        text = match[0]
        names_all = len(set(masker.list_labels(text))) == label_count
        if names_all and (unless := _UNLESS.search(text)):  # "general unless it is about rain (weather) or..."
            return f"\n{text[unless.end() :].strip()}.\n{unless[1]}: anything else"
        if not _RESPECTIVELY.search(text):
            return text
        lists = _LABEL_LIST.findall(text) or _LABEL_LIST.findall(lines, 0, match.start())[-1:]
        return _expand_respectively(text, max(lists, key=len, default=""))

    lines = _BRANCH.sub(r"\1 -> \2", _EMOJI_BULLET.sub("\n", _resolve_ordinals(prompt, masker)))
    return _SENTENCE.sub(rewrite_sentence, lines)


def _resolve_ordinals(text: str, masker: Masker) -> str:
    """Replace ordinals that follow a list of labels ("the second is for...") with mentions."""
    if not (label_list := _LABEL_LIST.search(text)):
        return text
    labels = masker.list_labels(label_list[0])

    def replace_ordinal_with_label(match: re.Match[str]) -> str:
        index = _ORDINALS.get(match[1].lower(), len(labels))
        return masker.add_mention(labels[index], match[0]) if index < len(labels) else match[0]

    return text[: label_list.end()] + _ORDINAL.sub(replace_ordinal_with_label, text[label_list.end() :])


def _expand_respectively(sentence: str, label_list: str) -> str:
    """Expand "refunds, and crashes go to billing and technical respectively" into one line per label."""
    labels = [mention[0] for mention in MENTION.finditer(label_list)]
    topics = max(_RESPECTIVELY.sub("", sentence).partition(label_list or "\n")[::2], key=len)
    parts = topics.strip(" ,;").split(";" if ";" in topics else ",")
    if len(parts) != len(labels):
        return sentence
    return "".join(f"\n{label}: {part.strip()}" for label, part in zip(labels, parts, strict=True))
