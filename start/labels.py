"""p6: routing on a model without typed output. The prompt asks for tags, and code reads whatever comes back."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic_ai import Agent
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import model, run

import worlds

ROUTES = list(worlds.DESK_ROUTES)
DEFAULT = "general"

# Made-up replies, in forms that models send. For these tickets no classifier is called, unless the strategy is "live".
SAMPLES = {
    worlds.CHARGED_TWICE.text: "<reasoning>Two charges in a month.</reasoning>\n<selection>billing</selection>",
    worlds.API_403.text: "<reasoning>Not the account:\nthe API fails.</reasoning><selection> Technical </selection>",
    worlds.SINGLE_SIGN_ON.text: "<think>technical? No, nothing is broken.</think>\n**Route:** Product",
    worlds.STILL_ON_BASIC.text: "billing or technical",
}
QUERIES = [*SAMPLES, worlds.NO_RESET_MAIL.text]  # the last has no sample, so the model is asked

# TODO 1: ask for the reasoning in <reasoning> tags, and then for exactly one key in <selection> tags.
FORM = "Say which team should get it."

classifier = Agent(
    model,
    name="classifier",
    instructions=f"Choose the team for a support ticket. The keys:\n{worlds.describe(worlds.DESK_ROUTES)}\n\n{FORM}",
    model_settings={"timeout": 20},
)

specialists = {
    label: Agent(model, name=f"{label}_expert", instructions=policy) for label, policy in worlds.DESK_POLICIES.items()
}

# A block of thoughts, even one that was left open; and a closing tag, which may come without its opening one.
THOUGHTS = re.compile(r"(?is)<think\w*>.*?(?:</think\w*>|\Z)|<reasoning>.*?(?:</reasoning>|(?=<selection>)|\Z)")
END_OF_THOUGHTS = re.compile(r"(?i)</(?:think\w*|reasoning)>")
# A stated choice: the content of the tag, or after a name such as "route:", up to the next field or remark.
NAME = "(?:selection|route|category|label|intent|answer)"
TAG = re.compile(rf"(?i)<{NAME}>([^<]*)")
FIELD = re.compile(
    rf"(?im)\b{NAME}[*\"' ]*[:=][* ]*+\s*+(?![-*] )(.*?)(?=$|[(}}]|\. | [-–—] | because|[,;|]\W{{,3}}\w+\W{{,2}}[:=])"
)
# A clause that rules keys out, as in "not a technical matter".
DENIAL = r"\b(?:non?|nor|not|cannot|neither|never|\w+n['’]t|than|instead of)\b.*?(?=$|[,.;:]|\bbut\b)"


def spelling(key: str) -> str:
    """Return a regex for `key` with any word separator: tech_support, tech-support, tech support."""
    return r"[ \xa0\\_‐‑–-]*".join(map(re.escape, re.findall(r"[^ _-]+", key) or [key]))


def match_route(reply: str, routes: Sequence[str]) -> str | None:
    """Return the one route that `reply` chooses, or None if it chooses none or several."""
    # TODO 2: replace this search for a substring. Drop the thoughts, narrow to the stated choice if there is one,
    # and find the keys that occur there as whole words, in any case. The patterns above are there to be used.
    for key in routes:
        if key in reply:
            return key
    return None


def reasoning_in(reply: str) -> str:
    """Return the model's reasoning, on one line."""
    # TODO 3: return the content of the <reasoning> tags, without its line breaks. A reply may have none.
    return "no reasoning kept"


async def ask(ticket: str) -> str:
    try:
        return (await classifier.run(ticket)).output
    except OutputRetriesExceeded as error:  # a bad key, a timeout or an outage must propagate
        print(f"[failed] classifier  {type(error).__name__}")
        return ""


async def handle(query: str, strategy: Literal["samples", "live"] = "samples") -> str:
    sampled = strategy == "samples" and query in SAMPLES
    source, reply = ("sample reply", SAMPLES[query]) if sampled else ("live reply", await ask(query))
    print(f"[{source}] {reply!r}")

    label = match_route(reply, ROUTES)
    # TODO 4: when no route matched, show the default with " (fallback)" after it.
    shown = label or DEFAULT
    print(f"[route] {shown}  {source}: {reasoning_in(reply)}")

    result = await specialists[label or DEFAULT].run(query)
    return result.output


if __name__ == "__main__":
    run(handle, QUERIES)
