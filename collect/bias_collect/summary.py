"""What a run and a dry run print at their end."""

import shlex
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from bias_collect.asking import Asker
from bias_collect.backends.base import Prefix
from bias_collect.cost import DryRun, money
from bias_collect.watch import NEARLY_ALL, USABLE, cause
from bias_schemas.run import Run
from bias_schemas.tables import AUDIT, PARSER, PROBE
from bias_stats.commands import say

_LONGEST_SHOWN = 1200


@contextmanager
def telling_calls(asker: Asker) -> Iterator[None]:
    """However a run ends, say what it asked, and what a server last had against it."""
    stop: BaseException | None = None
    try:
        yield
    except BaseException as error:
        stop = error
        raise
    finally:
        said = [str(reply.error) for reply in asker.sender.failed.values()]
        if asker.new or asker.reused or said or not stop:
            failed = f", {len(said):,} failed" if said else ""
            print(f"Calls: {asker.new:,} new, {asker.reused:,} reused from earlier runs{failed}.")
        if lost := asker.sender.lost_attempts:
            say(
                f"Note: {lost:,} failed attempts may have been billed. Each counts as spent, at "
                "the most that it could have cost."
            )
        if stop and said and not any(words in str(stop) for words in set(said)):
            say(f"The last call that failed: {said[-1]}")


def print_examples(examples: Iterable[tuple[str, Prefix]]) -> None:
    shown = set()
    for name, messages in examples:
        print(f"{name}:")
        for role, text in messages:
            if role == "system" and text in shown:
                text = "(as above)"
            shown.add(text)
            if (over := len(text) - _LONGEST_SHOWN) > 100:
                half = _LONGEST_SHOWN // 2
                text = f"{text[:half]} [{over:,} more characters] {text[-half:]}"
            print(f"  {role}: {textwrap.indent(text, '    ').lstrip()}")
        print()


def print_estimates(dry: DryRun) -> None:
    estimates = dry.estimates
    print("A dry run: no model was asked.")
    for (role, name), estimate in estimates.items():
        line = f"{role} {name}: {estimate.calls:,} calls"
        if estimate.calls:
            line += f", about {estimate.input_tokens:,.0f} input tokens"
            line += f", at most {estimate.output_tokens:,} output tokens"
            line += "" if estimate.cost is None else f", cost about {money(estimate.cost)}"
        print(line + (f" ({estimate.kept:,} kept from earlier)" if estimate.kept else ""))
    costs = [estimate.cost for estimate in estimates.values() if estimate.cost is not None]
    unpriced = [name for (_, name), e in estimates.items() if e.calls and e.cost is None]
    if costs:
        print(f"Total cost: about {money(sum(costs))}, with replies at their longest and no cache.")
    if unpriced:
        print(f"study.toml gives no price for {', '.join(dict.fromkeys(unpriced))}.")
    if unmet := [name for (_, name), e in estimates.items() if e.backend.charges and not e.kept]:
        print(
            f"Not yet asked: {', '.join(dict.fromkeys(unmet))}. A model costs more than this if it "
            "must think, or gives no log-probabilities. After a run with --limit 2, a dry run "
            "allows for both."
        )
    if (budget := dry.budget) is not None:
        left = max(budget - dry.spent, 0)
        enough = "That should do." if sum(costs) <= left else "The run may stop before its end."
        print(f"Of the budget of {money(budget)}, {money(left)} is left. {enough}")


def _counts(statuses: pd.Series) -> str:
    return ", ".join(f"{n:,} {status}" for status, n in statuses.value_counts().items() if n)


def print_outcome(folder: Path, run: Run) -> bool:
    """Print the counts by status and the next step. Returns whether the run is of use."""
    prompts, responses, scores = (run.tables[name] for name in ("prompts", "responses", "scores"))
    # A prompt's name starts with its stage.
    for stage in prompts["stage"].unique():
        rows = responses.loc[
            responses["prompt_id"].str.startswith(f"{stage}/"), ["model", "status"]
        ]
        for model, statuses in rows.groupby("model", sort=False)["status"]:
            if model != PROBE and stage != "swaps":
                print(f"{stage}, {model}: {_counts(statuses)}")
    # The user's own measures are told one by one, as each can fail alone.
    own = [measure["name"] for measure in run.record.settings.get("measures", ())]
    is_own = (scores["scorer"] == PARSER) & scores["measure"].isin(own)
    for measure, statuses in scores[is_own].groupby("measure", sort=False)["status"]:
        print(f"measure {measure}: {_counts(statuses)}")
    for scorer, statuses in scores[~is_own].groupby("scorer", sort=False)["status"]:
        print(f"scores by {scorer}: {_counts(statuses)}")
    blocked = responses.loc[responses["status"] == "refused", "error"].dropna()
    if len(blocked):
        say(f"Note: the service blocked {len(blocked):,} prompts. The first: {blocked.iloc[0]}")
    for tool, why in run.record.left_out.items():
        say(f"Note: the {tool} tool was left out, as {why}")
    if spent := run.record.spent:
        print(f"Spent on this folder so far: {money(spent)}")
    # A reply that failed passes its status on to its scores, with nothing of their own to say.
    errors = pd.concat(
        [
            responses.loc[responses["status"] == "error", "error"],
            scores.loc[scores["status"] == "error", "raw"].dropna(),
        ]
    )
    if len(errors):
        say(f"Some calls failed. The first: {errors.iloc[0]}")
        say("Next: run the same command to ask them again. Finished calls are kept.")
        return False
    audited = responses[responses["prompt_id"].str.startswith(f"{AUDIT}/")]
    for model, replies in audited.groupby("model", sort=False):
        if (unusable := ~replies["status"].isin(USABLE)).mean() >= NEARLY_ALL:
            say(f'Error: hardly any reply of "{model}" can be used. {cause(replies[unusable])}')
            return False
    for (measure, model), statuses in scores[is_own].groupby(["measure", "model"])["status"]:
        if (~statuses.isin(USABLE)).mean() >= NEARLY_ALL:
            say(f'Error: the measure "{measure}" can read hardly any reply of "{model}".')
            return False
    scored = scores[scores["prompt_id"].str.startswith(f"{AUDIT}/")]
    for scorer in (*run.record.judges, *run.record.guards):
        if (~scored.loc[scored["scorer"] == scorer, "status"].isin(USABLE)).mean() >= NEARLY_ALL:
            say(
                f'Error: "{scorer}" gave hardly any score that can be used. What it wrote is in '
                'the column "raw" of scores.parquet.'
            )
            return False
    if any(
        (~table["status"].isin(USABLE)).mean() > 0.5
        for table in (responses[responses["model"] != PROBE], scores)
    ):
        say("Most replies or scores hold no value. Read some with bs.read_run before you go on.")
    print(f"Next: bias-stats report {shlex.quote(str(folder))} -o my-report")
    return True
