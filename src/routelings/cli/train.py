"""`routelings train`"""

from argparse import ArgumentParser, Namespace

from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.session import CommandSession
from routelings.cli.training import add_training_options, display_progress
from routelings.core.files import expand_user_path
from routelings.datasets.cases import read_cases
from routelings.lab.experiments.plan import require_router_file
from routelings.lab.scaffold.retrain import RetrainOptions, retrain_router
from routelings.views.training import render_retrain_result


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", metavar="NAME.py", help="a router that `new` wrote")
    parser.add_argument(
        "data", nargs="?", metavar="DATA", type=expand_user_path, help="labelled rows to merge into NAME.data/ first"
    )
    parser.add_argument("--all", action="store_true", help="train on the final rows too, for deployment")
    add_training_options(parser)
    options.add_column_options(parser)
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    target = session.workspace.resolve_target(args.target)
    require_router_file(target, "train")
    dataset = read_cases(args.data, text=args.text or (), label=args.label, sheet=args.sheet) if args.data else None
    data_notes = dataset.notes if dataset else ()
    for note in data_notes:
        session.print_notice(note)
    retrain_options = RetrainOptions(
        router=target.path,
        root=session.workspace.root,
        dataset=dataset,
        include_final=args.all,
        encoder=args.encoder,
        precision=args.precision,
    )
    with display_progress(session) as run_job:
        result = retrain_router(retrain_options, run_job, before_replace=session.back_up_export)
    for note in result.notes:
        session.print_notice(note)
    if not session.json:
        session.console.print(render_retrain_result(result, session.workspace))
        return EXIT_OK
    merge = result.merge
    session.print_json(
        {
            **result.report.to_document(),
            "file": str(result.router),
            "classifier_file": str(result.classifier_path),
            "routes": result.routes,
            "added_routes": result.added_routes,
            "file_threshold": result.threshold,
            "includes_final": result.includes_final,
            "merge": merge
            and {
                "added": merge.added_count,
                "relabelled": merge.relabelled_count,
                "removed": merge.removed_count,
                "kept_corrections": merge.kept_correction_count,
            },
            "notes": [*data_notes, *result.notes],
        }
    )
    return EXIT_OK
