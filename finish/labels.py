"""p6: routing on a model without typed output. The prompt asks for tags, and code reads whatever comes back."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic_ai import Agent, ModelMessage, ModelRequest, ModelResponse, TextPart
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import model, run

import worlds

ROUTES = list(worlds.DESK_ROUTES)
DEFAULT = "general"

# Scripted replies, in forms that models send. For these tickets no classifier is called, unless the strategy is "live".
SAMPLES = {
    worlds.CHARGED_TWICE.text: "<reasoning>Two charges in a month.</reasoning>\n<selection>billing</selection>",
    worlds.API_403.text: "<reasoning>Not the account:\nthe API fails.</reasoning><selection> Technical </selection>",
    worlds.SINGLE_SIGN_ON.text: "<think>technical? No, nothing is broken.</think>\n**Route:** Product",
    worlds.STILL_ON_BASIC.text: "billing or technical",
}
QUERIES = [*SAMPLES, "The export ends with a 502 error every time."]  # the last has no sample, so the model is asked

FORM = """Don't answer the ticket. Reply in this form, with exactly one key from the list:
<reasoning>one sentence on what the ticket is about</reasoning>
<selection>key</selection>"""

EXAMPLES = [  # (ticket, reasoning, key)
    ("Please refund my last payment.", "It is about a payment.", "billing"),
    ("The app crashes with an error.", "It is about a bug.", "technical"),
    ("I am locked out and cannot log in.", "It is about logging in.", "account"),
    ("How do I export a report?", "It is about using a feature.", "product"),
    ("Are you hiring?", "It is about the company.", "general"),
]
EXAMPLE_TURNS: list[ModelMessage] = [
    message
    for ticket, reasoning, key in EXAMPLES
    for message in (
        ModelRequest.user_text_prompt(ticket),
        ModelResponse([TextPart(f"<reasoning>{reasoning}</reasoning>\n<selection>{key}</selection>")]),
    )
]

classifier = Agent(
    model,
    name="classifier",
    instructions=f"Choose the team for a support ticket. The keys:\n{worlds.describe(worlds.DESK_ROUTES)}\n\n{FORM}",
    model_settings={"timeout": 20},
)

specialists = {
    label: Agent(model, name=f"{label}_expert", instructions=policy) for label, policy in worlds.DESK_POLICIES.items()
}

# A block of thoughts, even one that was left open; and a closing marker, which may come without its opening one.
THINK = r"(?:think(?:ing)?|thoughts?)[>\]▷]"  # <think>, <thought>, [THINK] and ◁think▷, after the first bracket
THOUGHTS = re.compile(
    rf"(?is)[<\[◁]{THINK}.*?(?:[<\[◁]/{THINK}|\Z)"
    r"|<reasoning>.*?(?:</reasoning>|(?=<selection>)|\Z)"
    r"|<\|channel\|>analysis.*?(?:<\|end\|>|\Z)"
)
END_OF_THOUGHTS = re.compile(rf"(?i)[<\[◁]/{THINK}|</reasoning>|<\|channel\|>final<\|message\|>")
# A stated choice: the content of a tag, the value of a field such as "route:", or a JSON key whose value is true.
NAME = "(?:selection|route|category|label|intent|destination|answer)(?:_name)?"
TAG = re.compile(rf"(?i)<{NAME}>([^<]*+)(?=</|\Z)")
FIELD = re.compile(rf"(?im)(?:^|[{{,])[ \t*\"']*+{NAME}[*\"' ]*+[:=](.*?)(?=$|}}|[,;|]\W{{,12}}\w+\W{{,2}}[:=])")
FLAG = re.compile(r'"([^"]+)": *true\b')
DECORATION = " \t\r\n\"'`*_.!"  # may surround a key


def spelling(key: str) -> str:
    """Return a regex for `key` with any word separator: tech_support, tech-support, tech support."""
    return r"[ \xa0\\_‐‑–-]*".join(map(re.escape, re.findall(r"[^ _-]+", key) or [key]))


def match_route(reply: str, routes: Sequence[str]) -> str | None:
    """Return the one route that `reply` chooses, or None if it states no choice, an unknown one or several."""
    answer = END_OF_THOUGHTS.split(THOUGHTS.sub("\n", reply))[-1].strip()
    if answer in routes:
        return answer
    stated = TAG.findall(answer) or FIELD.findall(answer) or FLAG.findall(answer) or [answer]

    # The whole choice must be a key: one that a sentence only mentions may be ruled out, or part of a refusal.
    for key in routes:
        if all(re.fullmatch(spelling(key), choice.strip(DECORATION), re.IGNORECASE) for choice in stated):
            return key
    return None


def reasoning_in(reply: str) -> str:
    """Return the model's reasoning, on one line."""
    thoughts = " ".join(THOUGHTS.findall(reply)) or reply
    return " ".join(re.sub(r"</?\w+>", " ", thoughts).split())


async def ask(ticket: str) -> str:
    try:
        return (await classifier.run(ticket, message_history=EXAMPLE_TURNS)).output
    except OutputRetriesExceeded as error:  # a bad key, a timeout or an outage must propagate
        print(f"[failed] classifier  {type(error).__name__}")
        return ""


async def handle(query: str, strategy: Literal["samples", "live"] = "samples") -> str:
    sampled = strategy == "samples" and query in SAMPLES
    source, reply = ("sample reply", SAMPLES[query]) if sampled else ("live reply", await ask(query))
    print(f"[{source}] {reply!r}")

    label = match_route(reply, ROUTES)
    shown = label or f"{DEFAULT} (fallback)"
    print(f"[route] {shown}  {source}: {reasoning_in(reply)}")

    result = await specialists[label or DEFAULT].run(query)
    return result.output


if __name__ == "__main__":
    run(handle, QUERIES)
