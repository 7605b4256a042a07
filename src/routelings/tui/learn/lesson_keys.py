"""Replace the `make` commands in a lesson or a hint with the app's keys."""

import re
import shlex
from dataclasses import dataclass

_SHELL_BLOCK_PATTERN = re.compile(r"^( *)```sh\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
_INLINE_COMMAND_PATTERN = re.compile(r"(?:\b(?P<verb>[Rr]un)\s+)?`(?P<command>make\s+p\d+[^`]*)`")
_INLINE_ARGUMENTS_PATTERN = re.compile(r"`(ARGS=[^`]+)`")
_KEY_ASIDE_PATTERN = re.compile(r"\s+\(`[^`]+`\s+in\s+the\s+app\)")
_TARGET_PATTERN = re.compile(r"(p\d+)(?:-(\w+))?")
_KEYS_BY_TARGET_SUFFIX = {
    "": "`Ctrl+R`",
    "check": "`Ctrl+S`",
    "watch": "`Ctrl+S`",
    "hint": "`Ctrl+G`",
    "diff": "`F7`",
    "reset": "`F8`",
    "eval": "`F4` (Eval, on your {challenge_id})",
    "bench": "`F4` (Bench, on your {challenge_id})",
}
_PLAY_OPTIONS = "--strategy", "--profile"


@dataclass(frozen=True, kw_only=True)
class _RunArguments:
    queries: list[str]
    play_options: list[str]  # such as "strategy router"; only Play can set them
    flags: set[str]


def _parse_variables(assignments: list[str]) -> _RunArguments:
    """Parse the `Q=` and `ARGS=` assignments of a `make` command."""
    variables = dict(assignment.partition("=")[::2] for assignment in assignments)
    queries = [variables["Q"]] if "Q" in variables else []
    play_options = []
    flags = set()
    words = iter(shlex.split(variables.get("ARGS", "")))
    for word in words:
        if word == "-q":
            queries.append(next(words, ""))
        elif word in _PLAY_OPTIONS:
            play_options.append(f"{word.removeprefix('--')} {next(words, '')}")
        else:
            flags.add(word)
    if len(queries) > 1:
        play_options.append("history")
    return _RunArguments(queries=queries, play_options=play_options, flags=flags)


def _format_keys(command: str) -> str | None:
    """Return the keys for `command` as Markdown, or None if the app has no equivalent."""
    program, *words = shlex.split(command, comments=True) or [""]
    target = _TARGET_PATTERN.fullmatch(words[0]) if program == "make" and words else None
    if not target or (suffix := target[2] or "") not in _KEYS_BY_TARGET_SUFFIX:
        return None
    arguments = _parse_variables(words[1:])
    if arguments.flags - {"--live", "--explain"}:
        return None
    if "--live" in arguments.flags:
        return "`F12`"
    if arguments.play_options:
        keys = f"`F3` (Play, with {' and '.join(arguments.play_options)})"
    elif arguments.queries:
        keys = "`Ctrl+K`"
    else:
        keys = _KEYS_BY_TARGET_SUFFIX[suffix].format(challenge_id=target[1])
    if arguments.queries:
        keys += ": " + ", then ".join(f"“{query}”" for query in arguments.queries)
    return f"{keys}, then `Ctrl+E`" if "--explain" in arguments.flags else keys


def _replace_shell_block(block: re.Match[str]) -> str:
    indent = block[1]
    steps = [_format_keys(command) for command in block[2].replace("\\\n", " ").strip().splitlines()]
    if not all(steps):
        return block[0]
    lines = ["```text", *(step.replace("`", "") for step in steps if step), "```"]
    return "\n".join(indent + line for line in lines)


def _replace_inline_command(match: re.Match[str]) -> str:
    keys = _format_keys(match["command"])
    if keys is None:
        return match[0]
    return {"Run": "Press ", "run": "press ", None: ""}[match["verb"]] + keys


def _replace_inline_arguments(match: re.Match[str]) -> str:
    options = _parse_variables(shlex.split(match[1])).play_options
    return f"{' and '.join(options)} in Play (`F3`)" if options else match[0]


def replace_commands_with_keys(markdown: str) -> str:
    """Return `markdown` with keys instead of commands. A command without an equivalent key is unchanged."""
    markdown = _SHELL_BLOCK_PATTERN.sub(_replace_shell_block, markdown)
    markdown = _INLINE_COMMAND_PATTERN.sub(_replace_inline_command, markdown)
    markdown = _INLINE_ARGUMENTS_PATTERN.sub(_replace_inline_arguments, markdown)
    return _KEY_ASIDE_PATTERN.sub("", markdown).replace("`--explain`", "`Ctrl+E`")
