"""`routelings new`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.session import CommandSession
from routelings.cli.training import add_training_options, display_progress
from routelings.core.files import expand_user_path
from routelings.datasets.cases import read_cases
from routelings.lab.scaffold.create import ScaffoldOptions, create_router
from routelings.lab.scaffold.job import TrainingRequest
from routelings.lab.scaffold.layout import get_cases_path, get_classifier_path, resolve_new_router_path
from routelings.views.scaffold import render_scaffold_result


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="writes NAME.py, NAME.classifier and NAME.data/")
    parser.add_argument(
        "--from", dest="data", metavar="DATA", type=Path, required=True, help="CSV, TSV, JSON, JSON Lines or xlsx"
    )
    parser.add_argument(
        "--examples", metavar="N", type=int, help="put N examples for each route in a prompt, instead of training"
    )
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="the random seed for example selection")
    parser.add_argument("--standalone", action="store_true", help="a file with examples that needs only pydantic-ai")
    add_training_options(parser)
    options.add_column_options(parser)
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    router = resolve_new_router_path(args.name)
    dataset = read_cases(expand_user_path(args.data), text=args.text or (), label=args.label, sheet=args.sheet)
    for note in dataset.notes:
        session.print_notice(note)
    scaffold_options = ScaffoldOptions(
        router=router,
        dataset=dataset,
        root=session.workspace.root,
        settings=session.settings,
        examples=args.examples,
        seed=args.seed,
        standalone=args.standalone,
        training=TrainingRequest(encoder=args.encoder, precision=args.precision),
    )
    with display_progress(session) as run_job:
        created = create_router(scaffold_options, run_job)
    for note in created.notes:
        session.print_notice(note)
    if session.json:
        session.print_json(
            {
                "file": str(router),
                "routes": list(created.examples),
                "examples": created.examples,
                "default": created.default_route,
                "cases": created.tuning_count,
                "cases_file": str(get_cases_path(router)) if created.tuning_count else None,
                "final": created.final_count,
                "final_file": str(get_cases_path(router, final=True)) if created.final_count else None,
                "classifier_file": str(get_classifier_path(router)) if created.training else None,
                "training": created.training and created.training.to_document(),
                "notes": [*dataset.notes, *created.notes],
            }
        )
    else:
        session.console.print(render_scaffold_result(created))
    return EXIT_OK
