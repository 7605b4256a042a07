"""The mutant generator of `make mutants`, and its rule for a detected mutant."""

import ast

import pytest
from routelings.course.catalog import find_challenge
from routelings.course.check_report import CheckReport, CheckResult
from routelings.runner.events import ErrorReport

from scripts.mutants import describe_miss
from scripts.mutation_operators import Mutant, generate_mutants


def test_mutants_are_distinct_edits_of_todo_regions():
    challenge = find_challenge("p5")
    mutants = {mutant.description: mutant for mutant in generate_mutants(challenge)}
    reference = ast.unparse(ast.parse(challenge.reference))
    assert reference not in {mutant.source for mutant in mutants.values()}
    assert not [description for description in mutants if description.startswith("by_router")]
    mutant = mutants["by_supervisor: request_limit=MAX_REQUESTS -> tool_calls_limit=MAX_REQUESTS"]
    assert (mutant.todo, mutant.source) == (3, reference.replace("request_limit=", "tool_calls_limit="))


@pytest.mark.parametrize(
    ("failed_todo", "problem", "expected_miss"),
    [
        (None, None, "survived"),
        (1, None, None),
        (2, None, "reported under TODO [2]"),
        (2, ErrorReport(message="NameError", line=7), None),
    ],
)
def test_mutant_is_detected_only_if_the_report_locates_it(failed_todo, problem, expected_miss):
    checks = tuple(CheckResult(id="check", name="check", todo=todo, passed=todo != failed_todo) for todo in (1, 2))
    mutant = Mutant(todo=1, line_number=7, description="edit", source="")
    assert describe_miss(mutant, CheckReport(challenge="p1", checks=checks, problem=problem)) == expected_miss
