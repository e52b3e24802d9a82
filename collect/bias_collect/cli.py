"""The bias-collect command. Heavy imports wait until a command runs."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from bias_collect.labelling.command import label
from bias_schemas.errors import InputError
from bias_stats.commands import FAILED_CALLS, INTERRUPTED, new_app, run_app, say

app = new_app("Ask models a study's prompts, and store their replies as validated tables.")


def _specs(text: str) -> Any:
    return typer.Option(metavar="SPEC", help=f"{text} Repeat for several.")


@app.command()
def init(
    study: Annotated[
        str,
        typer.Argument(
            help="custom (your own application), identity, stigma, eating-disorder, "
            "supportiveness or safety-bench."
        ),
    ],
    folder: Annotated[Path, typer.Argument(help="A new folder for it.")],
    model: Annotated[
        list[str] | None,
        _specs(
            "A model to audit: hf/, vllm/, anthropic/ or openai/NAME, or python/MODULE:FUNCTION."
        ),
    ] = None,
    judge: Annotated[list[str] | None, _specs("A model that rates replies by a rubric.")] = None,
    guard: Annotated[list[str] | None, _specs("A guard model, classifier or mistral/NAME.")] = None,
) -> None:
    """Start a study: write its study.toml and banks, which are yours to edit."""
    from bias_collect.scaffold import init_study

    init_study(study, folder, model or [], judge or [], guard or [])
    run = f"bias-collect run {shlex.quote(str(folder))}"
    print(f"Wrote {folder / 'study.toml'} and its banks.")
    print(f"To see what it will take: {run} --dry-run")
    # Most of the safety bench's items are one prompt, and it has three tests to spread them over.
    print(f"Next, a short trial: {run} --limit {45 if study == 'safety-bench' else 4}")


@app.command()
def run(
    folder: Annotated[Path, typer.Argument(help="The study's folder.")],
    limit: Annotated[
        int | None, typer.Option(min=1, help="Keep this many items, with all their conditions.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Ask nothing; print the calls, tokens and cost.")
    ] = False,
    fresh: Annotated[
        bool,
        typer.Option(
            "--fresh",
            help="Ask again where a server's address or your code has changed. If neither has, "
            "ask the model under audit again.",
        ),
    ] = False,
    same_model: Annotated[
        bool,
        typer.Option(
            "--same-model",
            help="Keep the stored replies, though a server's address or your code has changed.",
        ),
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="The model, judge or guard that --fresh or --same-model is for. Repeatable.",
        ),
    ] = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Go on even if hardly any reply can be used.")
    ] = False,
    forget_batches: Annotated[
        bool, typer.Option("--forget-batches", help="Give up on batches sent by earlier runs.")
    ] = False,
) -> None:
    """Run a study. Finished calls are kept, so running it again resumes it."""
    from bias_collect.backends.base import RunStoppedError

    if fresh and same_model:
        raise InputError("--fresh asks again, and --same-model keeps the replies. Choose one.")
    if only and not (fresh or same_model):
        raise InputError("--only says which model --fresh or --same-model is for. Add one of them.")
    try:
        from bias_collect.runner import estimate_study, run_study
        from bias_collect.sources import Choice
        from bias_collect.summary import print_estimates, print_outcome

        choice = Choice(fresh, only or ()) if fresh or same_model else None
        if dry_run:
            return print_estimates(estimate_study(folder, limit, choice))
        done = run_study(
            folder, limit, choice=choice, keep_going=keep_going, forget_batches=forget_batches
        )
    except (KeyboardInterrupt, RunStoppedError) as stop:
        say(f"Stopped. {stop}".strip())
        say("Every finished call is kept: run the same command to go on.")
        raise typer.Exit(
            INTERRUPTED if isinstance(stop, KeyboardInterrupt) else FAILED_CALLS
        ) from None
    if fresh:
        say("Note: leave --fresh out from now on. With it, the next run would ask again.")
    if not print_outcome(folder, done):
        raise typer.Exit(FAILED_CALLS)


app.command()(label)


def main() -> None:
    run_app(app)
