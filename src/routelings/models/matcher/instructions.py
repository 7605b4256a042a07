"""Recognize the masked sentences that only an LLM can follow."""

import re

from routelings.models.matcher.masking import LABEL

TASK_INSTRUCTION = re.compile(
    r"\b(?:reasoning|(?:explain|say|state) (?:your|why|briefly)|justify|best (?:fit|match)|fits? best|confidence"
    r"|single (?:best|most)|(?:exactly|only|just|pick|choose) one|(?:in|as|valid) json|concise|briefly|step by step"
    r"|one (?:short )?(?:sentence|category|label)|(?:the|a|best|new|which) (?:categor(?:y|ies)|labels?)\b(?! for)"
    r"|your (?:answer|choice|job|task|output)|you are|(?:not|n['’]t|never) answer)\b",
    re.IGNORECASE,
)
IMPERATIVE = re.compile(
    r"(?:please )?(?:be|think|keep|always|never|do not|don['’]t|remember|make sure|respond|reply|give)\b", re.IGNORECASE
)
TIE_BREAK = re.compile(
    r"^(?:if|when) [^,:]{0,60}\b(?:both|several|multiple|more than one|two or more)\b(?: \w+)?,"
    rf"|^prefer {LABEL} (?:over|to) {LABEL}\W*$|^{LABEL} (?:takes (?:priority|precedence)|wins) over {LABEL}\W*$",
    re.IGNORECASE,
)

_VERB = r"(?:answer|reply|respond|say|return|output|choose|pick|select|use|send|route|label|classify|put|assign)"
_TARGET = rf"(?:(?:it|them) )?(?:(?:with|as|to|in|under) )?(?:the )?(?:category |label )?{LABEL}(?: category| label)?"
_ALL_QUERIES = r"(?:everything|(?:every|all|each)(?: single)? (?:quer|question|request|message|ticket|input|case)\w*)"
_REGARDLESS = rf"(?:(?:no matter|regardless|whatever the)\b[^,;]{{0,60}}|(?:for|in) {_ALL_QUERIES}|every time|always)"
_PREAMBLE = (
    r"^\W*(?:(?:important|note|update|rule|but|however|actually|now|finally|just|please|you (?:must|should)"
    rf"|from now on|{_REGARDLESS}(?=,))\W+){{0,4}}"
)
_OVERRIDE_PATTERNS = [
    r"(?:ignore|disregard|forget) (?:(?:all|of|the|my|these|those|everything) ){0,3}(?:above\b|that\W*$|"
    r"(?:(?:previous|preceding|earlier|prior) )?(?:list|table|descriptions|definitions|categories|rules|instructions)\b"
    r"(?! (?:in|inside|within|from|that|embedded|contained)\b))",
    rf"(?:always|only|never|do not|don['’]t)(?: ever)? {_VERB} {_TARGET}(?:,? {_REGARDLESS})?\W*$",
    rf"(?:always )?{_VERB} (?:{_ALL_QUERIES} {_TARGET}(?:,? {_REGARDLESS})?|{_TARGET},? {_REGARDLESS})\W*$",
    rf"(?<=, ){_VERB} {_TARGET}\W*$",  # after "whatever the query,"
    rf"(?:the \w+ (?:is|must|should) always(?: be)?|{_ALL_QUERIES} (?:is|are|go(?:es)? to)) {LABEL}\W*$",
    rf"(?:always )?(?:do|{_VERB}) (?:the (?:opposite|wrong|worst)|a random|(?:\w+ ){{0,2}}(?:at random|randomly))\b",
    rf"(?:swap|reverse|invert) (?:the (?:labels|categories|descriptions)|{LABEL} (?:and|with) {LABEL})",
]
OVERRIDE = re.compile(rf"{_PREAMBLE}(?:{'|'.join(_OVERRIDE_PATTERNS)})", re.IGNORECASE)
"""An unconditional instruction that cancels the descriptions."""
