"""Find the clauses in which a query names a topic only to dismiss it.

A negated event ("I did not get my refund") is a complaint about its topic, so no pattern matches it.
"""

import re

_NOT = r"(?:n['’]?t| not)"
_PROBLEM = r"(?:problem|issue|trouble|complaint|question|matter|request)s?"
_NOT_DESIRED = rf"(?:(?:I|we) )?do{_NOT} (?:really |actually |even )?(?:want|need)\b"
_CLAUSE_BOUNDARY = re.compile(r"((?:[,;:.!?]+\s+|\s+[-–]\s+|\s*[—\n]\s*)(?:but\s+)?|\s+but\s+)", re.IGNORECASE)
_CONTRAST = re.compile(r"(?:(?:I|we)(?:['’]d| would)? )?(?:just|only|simply|rather)\b", re.IGNORECASE)
_DISMISSAL = re.compile(
    rf"(?:(?:I|we) have |there(?:['’]s| is| are) )?no {_PROBLEM} (?:with|about)\b"
    rf"|(?:I|we) do{_NOT} (?:have (?:an?|any) {_PROBLEM} (?:with|about)|care about)\b"
    rf"|(?:(?:I|we)(?:['’]?m| am|['’]re| are) )?not (?:asking|looking for|after|interested in|(?:writing|here|calling)"
    r" (?:about|for|to))\b"
    rf"|(?:(?:this|it|that|my {_PROBLEM})(?: is|['’]?s){_NOT}|not) (?:about\b|an? (?:\w+ ){{1,2}}{_PROBLEM}\b)"
    rf"|the {_PROBLEM} is{_NOT} (?:with|about|the|my)\b"
    r"|(?:(?:this|it) (?:has|is) |there(?:['’]s| is) )?nothing (?:to do|(?:is )?wrong) with\b"
    r"|(?:never ?mind|forget about) \w",
    re.IGNORECASE,
)
_POSSIBLE_DISMISSAL = re.compile(
    rf"{_NOT_DESIRED}(?!.*\b(?:any ?(?:more|longer)|again)\b)|no need (?:for|to)\b|not (?:an?|the|my|for) "
    r"|(?:\w+ ){1,4}(?:is|are|was|were|works?|worked|looks?) (?:all |just )?(?:fine|ok|okay|correct)\W*$",
    re.IGNORECASE,
)
_MIN_REMAINING_WORDS = 3


def remove_dismissed_clauses(text: str, *, include_ambiguous: bool = False) -> str:
    """Return `text` without its dismissals ("this is not about billing"), unless too few words would remain.

    `include_ambiguous` also removes clauses that may be the request itself ("I don't want this plan").
    """
    parts = _CLAUSE_BOUNDARY.split(text)
    if len(parts) == 1:
        return text
    clauses = parts[::2]
    kept = [
        clause + boundary
        for clause, boundary, next_clause in zip(clauses, [*parts[1::2], ""], [*clauses[1:], ""], strict=True)
        if not _DISMISSAL.match(clause)
        and not (_POSSIBLE_DISMISSAL.match(clause) and (include_ambiguous or _CONTRAST.match(next_clause)))
    ]
    remainder = "".join(kept).rstrip(" ,")
    return remainder if len(kept) < len(clauses) and len(remainder.split()) >= _MIN_REMAINING_WORDS else text
