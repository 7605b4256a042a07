import re

import pytest
from routelings.course.catalog import load_challenges
from routelings.course.starters import build_hints
from routelings.tui.learn.lesson_keys import replace_commands_with_keys


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("Run `make p3`, then run\n`make p3` again.", "Press `Ctrl+R`, then press `Ctrl+R` again."),
        ("`make p3-hint` helps.", "`Ctrl+G` helps."),
        ("Run `make p3-eval`.", "Press `F4` (Eval, on your p3)."),
        ("`make p2-check ARGS=--live`\n(`F12` in the app) scores it.", "`F12` scores it."),
        ('Add `ARGS="--strategy live"`.', "Add strategy live in Play (`F3`)."),
        (
            '  ```sh\n  make p2 Q="Who\'s in?" ARGS=--explain\n  make p2 Q=a \\\n    ARGS="--profile x"\n  ```',
            "  ```text\n  Ctrl+K: “Who's in?”, then Ctrl+E\n  F3 (Play, with profile x): “a”\n  ```",
        ),
        ("`make p11 ARGS=\"-q 'a b' -q c\"`", "`F3` (Play, with history): “a b”, then “c”"),
    ],
)
def test_commands_are_replaced_with_keys(markdown, expected):
    assert replace_commands_with_keys(markdown) == expected


@pytest.mark.parametrize(
    "markdown", ["Run `make test`.", "Run `make p2 ARGS=--json`.", "```sh\nmake p2\nls\n```", "You will make it."]
)
def test_a_command_without_a_key_is_unchanged(markdown):
    assert replace_commands_with_keys(markdown) == markdown


@pytest.mark.parametrize("challenge", load_challenges(), ids=lambda challenge: challenge.id)
def test_every_command_in_a_lesson_or_hint_has_a_key(challenge):
    for text in challenge.lesson, *(hint.text for todo in challenge.todos for hint in build_hints(todo)):
        assert not re.findall(r"make\s+p\d.*|ARGS=.*", replace_commands_with_keys(text))
