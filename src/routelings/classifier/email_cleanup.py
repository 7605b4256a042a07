"""Strip the headers, greeting, signature and quoted thread from an email."""

import re

MAX_MESSAGE_CHARACTERS = 40_000  # a longer message is reduced to its start and its end

_QUOTED_THREAD_HEADER = re.compile(
    r"^(?:on\b.{5,160}\bwrote:|[-_ ]{2,}(?:original|forwarded) message.*|begin forwarded message.*"
    r"|from: .*\n(?:sent|date|to): .*)$",
    re.IGNORECASE | re.MULTILINE,
)
_SIGN_OFF = re.compile(
    r"--|_{3,}|sent from my .{0,30}|(?:(?:best|kind|warm|warmest|many|with) )*(?:regards|wishes"
    r"|thanks)(?: (?:again|in advance|a lot))?\W*|(?:cheers|best|thank you|thx|ta|sincerely|yours(?: \w+)?"
    r"|all the best|br|rgds)\W*",
    re.IGNORECASE,
)
_GREETING = re.compile(
    r"^(?:hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening)|to whom it may concern)\b"
    r"(?:(?: [\w/']+){0,3} ?[,!.:]+ *| ?(?:there|team|all|support)?$)",
    re.IGNORECASE,
)
_HEADER = re.compile(r"^(?:(?:subject|re|fwd?|body|message): *)+|^(?:from|to|cc|date|sent): .*", re.IGNORECASE)
_ADDRESS = re.compile(r"https?://\S+|(?<![\w.+-])[\w.+-]++@[\w.-]+")
_REFERENCE_TO_QUOTED_TEXT = re.compile(
    r"\b(?:(?:see|as per|message|mail|note|thread) below|forwarding|passing (?:this )?on)\b", re.I
)
_POSTSCRIPT = re.compile(r"p\.?s\b", re.IGNORECASE)
_MIN_BODY_WORDS = 8


def extract_message_body(message: str) -> str:
    """Return the body of `message`, one paragraph per line, or all of `message` if the body is empty.

    The first quoted message is included if the body is shorter than `_MIN_BODY_WORDS` or refers to it.
    """
    if len(message) > MAX_MESSAGE_CHARACTERS:
        message = f"{message[: MAX_MESSAGE_CHARACTERS // 2]}\n\n{message[-MAX_MESSAGE_CHARACTERS // 2 :]}"
    message = "\n".join(line.strip() for line in message.splitlines())
    latest_message, *earlier_messages = _QUOTED_THREAD_HEADER.split(message)
    latest_lines = latest_message.split("\n")
    lines = _strip_signature([line for line in latest_lines if not line.startswith(">")])
    if sum(len(line.split()) for line in lines) < _MIN_BODY_WORDS or any(map(_REFERENCE_TO_QUOTED_TEXT.search, lines)):
        quoted_lines = [line for line in latest_lines if line.startswith(">")]
        quoted_lines += earlier_messages[0].split("\n") if earlier_messages else [""]
        lines += _strip_signature([line.lstrip("> ") for line in quoted_lines])
    text = "\n".join(_GREETING.sub("", _ADDRESS.sub("", _HEADER.sub("", line))) for line in lines)
    unwrapped = re.sub(r"(?<=[\w,])\n(?=[a-z])", " ", text)
    return re.sub(r"\n+", "\n", unwrapped).strip() or message.strip()


def _strip_signature(lines: list[str]) -> list[str]:
    """Return the lines before the sign-off, and any postscript after it."""
    word_count = 0
    for index, line in enumerate(lines):
        if word_count >= _MIN_BODY_WORDS and _SIGN_OFF.fullmatch(line):
            return [*lines[:index], *filter(_POSTSCRIPT.match, lines[index:])]
        word_count += len(line.split())
    return lines
