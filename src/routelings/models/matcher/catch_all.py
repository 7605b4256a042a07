"""Detect the phrases that declare a label to be the catch-all."""

import re
from enum import IntEnum

# "Anything else about money" extends a topic; it does not declare a catch-all.
_NOT_NARROWED = (
    r"(?! (?:\w+ )?(?:about|related|relating|regarding|concerning|involving|to do with)\b"
    r"| that (?!is not|isn|does|do\b|don|can|fits no|comes|is left))"
)
_THE_OTHERS = r"(?:any|either|elsewhere|anywhere|above|those|these|the (?:other|above|first|previous|categor)\w*)"
_REQUESTS = (
    r"(?:questions?|quer(?:y|ies)|requests?|topics?|things?|stuff|cases?|tickets?|messages?|[ei]nquir(?:y|ies)|advice"
    r"|info|information|help|chat|knowledge|tips)"
)
_EXPLICIT_PATTERNS = [
    rf"(?:\w+thing|all|whatever) else{_NOT_NARROWED}",
    r"otherwise|^else(?! if| when)|neither|none of (?:the|these|those|them)|nothing (?:else )?(?:fits|matches|applies)",
    r"the rest\b(?! api| of (?:my|the (?:day|week|month|year)))|remainder|remaining ones|what(?:ever)? remains"
    r"|left over|the leftovers|(?:is|['’]s) left",
    rf"(?:not|unrelated to) {_THE_OTHERS}(?: two| three| ones)?$|no other \w+ (?:fits|matches|applies)",
    r"catch[- ]?all|fall(?:s|ing)?[- ]?back",
    r"(?:by|the|as|is) default\b(?! \w)|^default(?: to| category| route| label|$)",
    r"(?:^|for |all |any |the )(?:rest|others?)(?: are| go| go to)?$",
    r"^(?:for )?(?:anything|everything)$|if not\W*(?:$|use|pick|choose)",
    rf"(?:not|\w+n['’]t) (?:\w+ ){{1,2}}(?:(?:in|into|under|by|to) )?{_THE_OTHERS}(?: of \w+| \w+)?$",
    rf"(?:not|\w+n['’]t) (?:\w+ )?(?:fit|covered|belong|fall) (?:(?:in|into|under|by|to) )?{_THE_OTHERS}",
    r"(?:that|it|what|whatever|which|two|others|\w+thing) (?:\w+ not|\w+n['’]t|not) (?:fit|cover|covered|apply|match)$",
    r"(?:what(?:ever)?|\w+thing) (?:the others?|th[eo]se)(?: two| three)? (?:can|do|does|wo)(?:n?['’]t| ?not)",
    r"(?:any|every)thing (?:that is |that['’]s |that |which is )?(?:not|isn['’]t|other|unrelated|except|but|besides)",
]
_VAGUE_PATTERNS = [
    r"in doubt|(?:if|when) (?:\w+ ){0,2}(?:un|not )(?:sure|clear|certain)\b(?! (?:how|what|about|why))",
    rf"misc|miscellaneous|^general$|^most {_REQUESTS}",
    rf"(?:other|remaining|general|generic) (?:[\w-]+ ){{0,2}}{_REQUESTS}\b{_NOT_NARROWED}",
]
CATCH_ALL = re.compile(rf"\b(?:{'|'.join(_EXPLICIT_PATTERNS)}|(?P<vague>{'|'.join(_VAGUE_PATTERNS)}))\b", re.IGNORECASE)


class CatchAllDeclaration(IntEnum):
    """How explicitly a label is declared the catch-all."""

    NONE = 0
    TRAILING = 1  # "refunds and other billing questions": counts only for the last label
    LEADING = 2  # "other questions, such as jobs"
    EXPLICIT = 3  # "anything else"


def find_declaration(segment: str, *, is_leading: bool) -> CatchAllDeclaration:
    match = CATCH_ALL.search(segment)
    if not match:
        return CatchAllDeclaration.NONE
    if not match["vague"]:
        return CatchAllDeclaration.EXPLICIT
    return CatchAllDeclaration.LEADING if is_leading else CatchAllDeclaration.TRAILING


def strip_declaration(segment: str) -> str:
    """Remove a catch-all declaration: "food and anything else like maps" becomes "food and maps"."""
    match = CATCH_ALL.search(segment)
    if not match:
        return segment
    before = re.split(r"(?i)\b(?:if|when|any|all|\w+thing|whatever|that|which)\b", segment[: match.start()])[0]
    return f"{before} and {segment[match.end() :].partition(' like ')[2]}"
