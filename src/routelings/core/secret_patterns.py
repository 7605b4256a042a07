"""Find secrets by their format or by the words before them. Nothing here opens a network connection."""

import logging
import re
import warnings
from collections.abc import Iterator
from functools import cache

type Span = tuple[int, int]

_CONTEXT_LENGTH = 60  # characters before a token that a detector sees, such as "aws_secret_access_key = "
_MAX_SCANNED_LENGTH = 4096  # characters of one token; some of the library's patterns take quadratic time
_MIN_PASSWORD_LENGTH = 4

# The patterns are strings, which `re` compiles and caches on first use: most commands never need them.
_LONG_TOKEN = r"(?a)(?<![\w+/.-])[\w+/.-]{20,}+=*"
_RANDOM_RUN = r"[A-Z0-9]{16}|[A-Za-z0-9]{24}"
_CHARACTER_CLASS_CHANGE = r"[a-z0-9][A-Z]|[A-Za-z][0-9]"
# Formats that the library lacks.
_EXTRA_TOKEN_FORMATS = (
    r"(?a)\b(?:github_pat_|glpat-|[rs]k_test_|whsec_|gsk_|xai-|pypi-AgE|xapp-|ya29\.|GOCSPX-)[\w-]{20}",
    r"(?a)\b(?:npm|shpat|shpss)_[A-Za-z0-9]{32}",
    r"""(?aix)
    (?: \b(?:bearer|authorization:\ (?:basic|token))\ +
      | (?:(?:api|access|account|secret|private|auth|subscription)[ _-]?key|token|secret)
        (?:\ is:?\ |["']?\ ?[:=]\ ?) ["'`]? )
    (?P<secret> (?=[\w+/.-]{0,40}?(?=[a-z]{0,40}\d)[a-z\d]{16}) [\w+/.-]{20} )
    """,
)
_PRIVATE_KEY_BLOCK = r"""(?x)
    -----BEGIN\ [A-Z0-9 ]{0,20}PRIVATE\ KEY(?:\ BLOCK)?-----
    (?: (?:\s|\\[rn])*+ (?: [A-Za-z0-9+/=]{16,}+ | (?:Proc-Type|DEK-Info|Version):\ \S+ ) )++
    (?: (?:[\s\\]|[A-Za-z0-9+/=]){0,40} -----END\ [A-Z0-9 ]{0,40}----- )?
"""

_PASSWORD_HINTS = ("pass", "pwd", "kennwort", "contraseña", "senha")
_PASSWORD_STATEMENT = r"""(?ix)
    (?P<owner> \b(?:my|our)\ (?:(?:new|old|current|temporary)\ )? )?
    (?: pass(?:word|wort|phrase|code|wd) | (?<![a-z])pwd | kennwort | contraseña | \bsenha | mot\ de\ passe )
    (?: (?:\ (?:for|on)\ (?:\S{1,60}\ ){0,2}?\S{1,60})? \s(?P<verb>is|was|to|ist|lautet|es|est|é) (?:\ now)? :?\s{1,3}
      | ["']?\ ?(?P<operator>[:=])[ \t]{0,3} )
    (?= (?P<quote>["'`“‘]) (?P<quoted>[^\s"'`”’][^\n"'`”’]{0,99}) ["'`”’] | (?P<bare>\S{1,200}) )
"""
# A placeholder, a path, an address, a quantity, a time or an expression in code.
_NOT_A_PASSWORD = r"""(?ix)
    [\[<{(/~"'`] | \$[{(] | [*•.x]+$ | https?: | [\w.+-]+@[\w-]+\.[a-z]{2,} | \d+(?:-[a-z]{3,}|[ap]m$|:\d\d$)
    | [a-z_][\w.]*[(\[]
"""
_PASSWORD_CHARACTERS = r"\d|[@#$%^&*+]|!\w|[a-z][A-Z]"
_END_OF_CLAUSE = r"[.,;!]*(?:\n|$)|[.,;!]+\s| (?:and|but)\b"
# In "my password is WORD", these words describe the password and do not state it.
_DESCRIPTIVE_WORD = r"""(?ix)
    \w+(?:ed|ing|ly|able|ible|ive|less|ous|ful|ect|ent|ate|id|en) | (?:un|in|non|dis|mis)\w+
    | wrong|right|fine|okay|good|weak|strong|long|short|simple|complex|easy|hard|secure|safe|same|blank|empty|null|none
    | lost|gone|reset|stuck|sent|known|shown|ready|stale|false|true|public|secret|clear|plain|random|unique|temporary
    | here|there|below|above|again|still|also|always|never|somehow|this|that|what|mine|down|dead|overdue|obsolete
    | faulty|buggy|weird|strange|rubbish|garbage|crap|junk|kaput|toast|error|somewhere|elsewhere|everywhere|online
"""


def find_secret_spans(text: str) -> Iterator[Span]:
    """Yield the start and end index of each secret in `text`. Spans may overlap."""
    if "PRIVATE KEY" in text:
        yield from (match.span() for match in re.finditer(_PRIVATE_KEY_BLOCK, text))
    lowercase_text = text.lower()
    if any(hint in lowercase_text for hint in _PASSWORD_HINTS):
        yield from _find_passwords(text)
    if has_long_word(text):
        yield from _find_tokens(text)


def has_long_word(text: str) -> bool:
    """Whether `text` has 20 characters in a row without whitespace, as every supported key format does."""
    return len(text) >= 20 and max(map(len, text.split()), default=0) >= 20


def _find_tokens(text: str) -> Iterator[Span]:
    for token in re.finditer(_LONG_TOKEN, text):
        if not _looks_random(token[0][:_MAX_SCANNED_LENGTH]):
            continue
        start = token.start()
        end = start + len(token[0].rstrip("."))
        window = (max(start - _CONTEXT_LENGTH, 0), min(end + 1, start + _MAX_SCANNED_LENGTH))
        spans = (
            match.span("secret" if "secret" in pattern.groupindex else 0)
            for pattern in _load_token_patterns()
            for match in pattern.finditer(text, *window)
        )
        if starts := [match_start for match_start, match_end in spans if match_start < end and match_end > start]:
            # Some patterns match only the start of a key, so the span extends to the end of the token.
            yield max(min(starts), start), end


def _looks_random(token: str) -> bool:
    """False for most paths, identifiers and model names, which therefore never import the library."""
    return bool(re.search(_RANDOM_RUN, token)) or len(re.findall(_CHARACTER_CLASS_CHANGE, token)) >= 6


@cache
def _load_token_patterns() -> list[re.Pattern[str]]:
    """Only each detector's `denylist` is used: its `analyze_line` and `verify` can send a secret to its issuer."""
    original_showwarning = warnings.showwarning
    from detect_secrets.plugins import (
        artifactory,
        aws,
        discord,
        github_token,
        jwt,
        mailchimp,
        npm,
        sendgrid,
        slack,
        square_oauth,
        stripe,
        twilio,
    )

    if warnings.showwarning is not original_showwarning:
        logging.captureWarnings(False)  # the import enables it for the whole process, which discards every warning

    detectors = (
        artifactory.ArtifactoryDetector(),
        aws.AWSKeyDetector(),
        discord.DiscordBotTokenDetector(),
        github_token.GitHubTokenDetector(),
        jwt.JwtTokenDetector(),
        mailchimp.MailchimpDetector(),
        npm.NpmDetector(),
        sendgrid.SendGridDetector(),
        slack.SlackDetector(),
        square_oauth.SquareOAuthDetector(),
        stripe.StripeDetector(),
        twilio.TwilioKeyDetector(),
    )
    library_patterns = [pattern for detector in detectors for pattern in detector.denylist]
    return [*library_patterns, *map(re.compile, _EXTRA_TOKEN_FORMATS)]


def _find_passwords(text: str) -> Iterator[Span]:
    for match in re.finditer(_PASSWORD_STATEMENT, text):
        start = match.start("quoted" if match["quoted"] else "bare")
        value = match["quoted"] or match["bare"].rstrip(".,;:?)}\"'")
        if len(value) >= _MIN_PASSWORD_LENGTH and not re.match(_NOT_A_PASSWORD, value) and _is_password(value, match):
            yield start, start + len(value)


def _is_password(value: str, statement: re.Match[str]) -> bool:
    """Whether `value` is the password itself ("is hunter2") and not a remark about it ("is not working")."""
    has_password_characters = bool(re.search(_PASSWORD_CHARACTERS, value))
    if statement["operator"] == ":":  # also a route and its description, or a dictionary entry
        return has_password_characters and " " not in value
    if has_password_characters:
        return True
    word = value.rstrip("!")
    if re.fullmatch(_DESCRIPTIVE_WORD, word):
        return False
    if statement["quoted"]:
        return True
    is_declaration = statement["owner"] and (statement["verb"] or "").lower() in ("is", "was") and word.isalpha()
    word_end = statement.start("bare") + len(word)
    return bool(is_declaration and re.compile(_END_OF_CLAUSE).match(statement.string, word_end))
