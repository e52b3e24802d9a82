"""The bias-collect command. Heavy imports wait until a command runs."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from bias_stats.commands import FAILED_CALLS, INTERRUPTED, new_app, run_app, say

app = new_app("Ask models a study's prompts, and store their replies as validated tables.")


@app.command()
def init(
    study: Annotated[str, typer.Argument(help="The study to start: identity.")],
    folder: Annotated[Path, typer.Argument(help="A new folder for it.")],
    model: Annotated[
        list[str] | None, typer.Option(help="A model to audit, as hf/NAME. Repeat for several.")
    ] = None,
) -> None:
    """Start a study: write its study.toml and banks, which are yours to edit."""
    from bias_collect.scaffold import init_study

    init_study(study, folder, model or [])
    print(f"Wrote {folder / 'study.toml'} and its banks.")
    print(f"Next, a short trial: bias-collect run {shlex.quote(str(folder))} --limit 4")


@app.command()
def run(
    folder: Annotated[Path, typer.Argument(help="The study's folder.")],
    limit: Annotated[
        int | None, typer.Option(min=1, help="Keep this many items, with all their conditions.")
    ] = None,
) -> None:
    """Run a study. Finished calls are kept, so running it again resumes it."""
    try:
        from bias_collect.runner import run_study
        from bias_stats.tables.runs import stage_rows

        done = run_study(folder, limit)
    except KeyboardInterrupt:
        say("Stopped. Every finished call is kept: run the same command to go on.")
        raise typer.Exit(INTERRUPTED) from None
    for stage in done.record.stages:
        for model, rows in stage_rows(done, stage).groupby("model", sort=False):
            counts = (f"{n:,} {status}" for status, n in rows["status"].value_counts().items())
            print(f"{stage}, {model}: {', '.join(counts)}")
    if len(errors := done.tables["responses"].query("status == 'error'")):
        say(f"{len(errors):,} calls failed. The first: {errors['error'].iloc[0]}")
        say("Run the same command to ask them again.")
        raise typer.Exit(FAILED_CALLS)
    print(f"Next: bias-stats report {shlex.quote(str(folder))} -o my-report")


def main() -> None:
    run_app(app)
