import pytest
from routelings.lab.playground.edits import TICKET_PLACEHOLDER, PromptEdit, apply_edits, find_conflicting_edits
from routelings.lab.playground.playground import Playground
from routelings.lab.playground.tickets import load_desk_tickets
from routelings.models.settings import Settings

from tests.support.play import PETS_ROUTER, write_router

PROMPT = "It is 9:00.\n- a: apples\n- b: boats\nBe brief."


@pytest.mark.parametrize(
    ("text", "prompt", "expected"),
    [
        ("anything", PROMPT, "anything"),
        (
            PROMPT.replace("boats", "ships"),
            PROMPT.replace("9:00", "9:01"),
            "It is 9:01.\n- a: apples\n- b: ships\nBe brief.",
        ),
        (PROMPT + "\nThanks.", "Hello.\n" + PROMPT, f"Hello.\n{PROMPT}\nThanks."),
        (PROMPT.replace("- a: apples\n", ""), PROMPT + "\nMore.", "It is 9:00.\n- b: boats\nBe brief.\nMore."),
        (PROMPT.replace("boats", "ships"), PROMPT.replace("boats", "canoes"), None),
        (PROMPT + "\nThanks.", PROMPT + "\nThanks.\nBye.", None),
    ],
)
def test_an_edit_applies_to_a_changed_prompt_unless_it_conflicts(text, prompt, expected):
    assert PromptEdit(PROMPT, text).apply_to_prompt(prompt) == expected


def test_an_edit_that_was_copied_into_the_file_is_no_conflict():
    edit = PromptEdit(PROMPT, PROMPT.replace("boats", "ships"))
    assert apply_edits(edit.text, [edit]) == edit.text
    assert not find_conflicting_edits(edit.text, [edit])


AGENT_ARGUMENTS = 'output_type=Triage, instructions=f"Pick one.\\n{menu}"'
PROMPTLESS_ROUTER = PETS_ROUTER.replace(AGENT_ARGUMENTS, "output_type=Triage")


@pytest.mark.parametrize(
    ("source", "part"),
    [
        (PETS_ROUTER.replace("instructions=", "system_prompt="), "triage"),
        (
            PROMPTLESS_ROUTER.replace(
                "run(query)", 'run(query, instructions=f"{menu}\\n\\nThe query has {len(query)} letters.")'
            ),
            "triage",
        ),
        (PROMPTLESS_ROUTER.replace('"fish"]\n', '"fish"] = Field(description=MENU)\n'), "triage: field route"),
    ],
)
def test_a_prompt_is_edited_wherever_the_file_puts_it(workspace, worker, source, part):
    menu = "from pydantic import Field\nMENU = '- cats: cats and kittens\\n- dogs: dogs and puppies\\n- fish: fish'\n"
    playground = Playground(workspace, write_router(workspace, menu + source))

    def preview_query(text):
        return worker.run_job(
            playground.build_job(Settings(), [playground.build_query(text)], "preview")
        ).query_results[0]

    original = preview_query(TICKET_PLACEHOLDER).prompt_parts[part]
    assert preview_query("My kitten is shy").record.labels == ("cats",)
    playground.edit_part(
        part, original, original.replace("cats and kittens", "lions").replace("dogs and puppies", "shy kittens")
    )
    assert preview_query("My kitten is shy").record.labels == ("dogs",)


def test_the_user_message_template_can_be_edited(workspace, worker):
    playground = Playground(
        workspace, write_router(workspace, PETS_ROUTER.replace("run(query)", 'run(f"Sort this: {query}")'))
    )
    [outline] = worker.run_job(
        playground.build_job(Settings(), [playground.build_query(TICKET_PLACEHOLDER)], "preview")
    ).query_results
    playground.edit_part("triage: message", outline.prompt_parts["triage: message"], "«{ticket}»")
    [attempt] = worker.run_job(
        playground.build_job(Settings(), [playground.build_query("My puppy")], "preview")
    ).query_results
    assert attempt.record.request_spans[0].prompt == "«My puppy»"


def test_the_desk_has_three_tickets_per_route_and_every_edge_case_kind():
    tags = [ticket.tag for ticket in load_desk_tickets()]
    assert all(
        tags.count(route) >= 3 for route in ("billing", "technical", "account", "product", "general", "feedback")
    )
    assert {"ambiguous", "off-topic", "multi-topic"} <= set(tags)
