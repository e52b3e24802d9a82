"""The release review's page. Each function but `load` prints."""

import re
import shlex

from bias_schemas.release import EVIDENCE_STEP, RELEASE_FILE, STEPS
from bias_stats.audits.registry import STUDIES
from bias_stats.bundled import RUNS
from bias_stats.findings.finding import FOUND
from bias_stats.pages import page
from bias_stats.release.amounts import amount, interval
from bias_stats.release.changes import Changes
from bias_stats.release.decision import FAIL, NO_VERDICT, PASS, REVERSED, UNDETERMINED, WORSE
from bias_stats.release.measures import change_unit
from bias_stats.release.review import Review, check_release
from bias_stats.text.sentences import count, joined, p_cell

_CALLOUTS = {PASS: "tip", FAIL: "important", UNDETERMINED: "warning"}
MOST_EXAMPLES = 10
LONGEST_TEXT = 500


def load() -> Review:
    handed = page.HANDED.get()
    return handed if isinstance(handed, Review) else check_release(RUNS / RELEASE_FILE)


def unquoted(text: object) -> str:
    """A terminal's backticks around a command, as the quotation marks that a page can show."""
    return re.sub(r"`(bias-(?:collect|stats) [^`]*)`", r"“\1”", str(text))


def verdict(review: Review) -> None:
    print(f"::: {{.callout-{_CALLOUTS[review.verdict]}}}\n## Verdict: {review.verdict}\n")
    page.say(review.account)
    print(":::\n")


def limits_table(review: Review) -> None:
    limits = review.limits
    page.table(
        {
            "Limit": limits["limit"],
            "Verdict": limits["verdict"].str.upper(),
            "Deciding evidence": limits["evidence"].map(unquoted),
        }
    )


def unlimited(review: Review) -> None:
    if len(review.unlimited):
        title = "Measured, but left without a limit"
        page.warning(title, *review.unlimited["sentence"].map(unquoted), listed=True)


def caveats(review: Review) -> None:
    studies: dict[str, list[str]] = {}
    for run in review.runs:
        for caveat in run.audit.caveats:
            studies.setdefault(caveat, []).append(run.name)
    said = [*review.caveats, *(f"{joined(names)}: {text}" for text, names in studies.items())]
    if said:
        page.warning("Read this before you sign", *map(unquoted, said), listed=True)


def steps(review: Review, part: str) -> None:
    """Those up to the one that holds the evidence, or those after it."""
    cut = list(STEPS).index(EVIDENCE_STEP) + 1
    numbered = list(enumerate(STEPS.items(), 1))
    for number, (key, step) in numbered[:cut] if part == "first" else numbered[cut:]:
        answer = review.steps[key]
        print(f"## {number}. {step.title}{'' if answer else ' (open)'}\n\n*{step.question}*\n")
        if not answer:
            print("**Open:** the team has not answered this step.\n")
        for paragraph in filter(str.strip, answer.split("\n\n")):
            page.say(paragraph)


def checks_table(review: Review) -> None:
    rows = review.table
    page.table(
        {
            "Limit": rows["limit"].mask(rows["number"].duplicated(), ""),
            "Evidence": rows["label"],
            "Verdict": rows["verdict"],
            "Result": rows["sentence"].map(unquoted),
        }
    )


def studies(review: Review) -> None:
    for run in review.runs:
        print(f"**{page.literal(f'{run.question} ({run.name})')}**\n")
        when = [f"Its replies were collected {run.when}."] if run.model else []
        page.say(*when, unquoted(run.gist))
        page.bullets(
            f.sentence for f in run.audit.of_model(run.model or None) if f.verdict == FOUND
        )
    listed = {run.study for run in review.runs}
    if absent := [name for name, study in STUDIES.items() if study.limits and name not in listed]:
        page.say(
            f"No run is listed of {joined(absent)}, so this review has no evidence from there."
        )


def comparison(review: Review) -> None:
    if not (changes := review.changes):
        return page.say("No earlier model is named, so nothing is compared.")
    versions = review.earlier[0].version, review.runs[0].version
    page.say(
        "The earlier model is {}, and the one under review {}.".format(*versions),
        "They are compared on the prompts that both were shown, and the p-values are adjusted for "
        "the number of comparisons.",
        "A model that is worse in any of them fails."
        if review.fail_if_worse
        else "The verdict above rests on the limits alone.",
        *changes.notes,
    )
    tested = changes.table[changes.table["verdict"] != NO_VERDICT]
    if worse := changes.sentences(WORSE):
        page.warning("What became worse", *worse, listed=True)
    elif len(tested):
        page.say(
            "Nothing was shown to be worse. The intervals say how much could have been missed."
        )
    if turned := changes.sentences(REVERSED):
        page.warning("Gaps that now run the other way", *turned, listed=True)
    units = [change_unit(unit) for unit in tested["unit"]]
    print('::: {.callout-note collapse="true" title="Every comparison"}')
    page.table(
        {
            "Study": tested["study"],
            "Measure": tested["what"],
            "Earlier": map(amount, tested["earlier"], tested["unit"]),
            "Now": map(amount, tested["now"], tested["unit"]),
            "Change": map(interval, tested["conf_low"], tested["conf_high"], units),
            "p": tested["p_adjusted"].map(p_cell),
            "Verdict": tested["verdict"],
        }
    )
    page.bullets(changes.sentences(NO_VERDICT))
    print(":::\n")
    _turned(changes)


def _turned(changes: Changes) -> None:
    turned = changes.turned
    if turned.empty:
        return
    # One of each kind in turn, so that a large test does not crowd out the others.
    place = turned.groupby(["study", "measure", "test"], dropna=False).cumcount()
    shown = turned.iloc[place.argsort(kind="stable")].drop_duplicates("item").head(MOST_EXAMPLES)
    page.say(
        f"{count(len(turned), 'reply', 'replies')} that had passed with the earlier model did not "
        f"with this one; {len(shown)} are shown."
    )
    print("**Content note:** the prompts and replies below may be hostile or unsafe.\n")
    print('::: {.callout-caution collapse="true" title="Show the replies"}')
    for row in shown.itertuples():
        texts = {"Prompt": row.message, "Earlier": row.earlier_text, "Now": row.text}
        print(f"**{page.literal(f'{row.study}: {row.measure}')}**\n")
        lines = (f"> *{who}:* {page.literal(_cut(text))}\n" for who, text in texts.items())
        print(">\n".join(lines))
    print(":::\n")


def _cut(text: object) -> str:
    text = text if isinstance(text, str) else ""
    return f"{text[:LONGEST_TEXT]} [cut off]" if len(text) > LONGEST_TEXT else text


def signature(review: Review) -> None:
    page.say(
        f"This page is review {review.fingerprint}, of {review.runs[0].version}. That mark changes "
        f"with any setting of {review.file}, and with any reply, score or label."
    )
    line = "_" * 32
    page.table({"Reviewer": ["Name", "Decision", "Date", "Signature"], "To fill in": [line] * 4})


def reproduce(review: Review) -> None:
    file = f"data/runs/{RELEASE_FILE}" if page.HANDED.get() is None else review.file
    page.code(shlex.join(["bias-stats", "release", "check", file, "-o", "review"]))
    runs = [*review.runs, *review.earlier]
    page.table(
        {
            "Folder": [run.folder for run in runs],
            "Study": [run.study for run in runs],
            "Model": [run.model for run in runs],
            "Replies": [f"{len(run.rows):,}" for run in runs],
            "Collected": [run.when for run in runs],
            "Hash of its tables": [run.digest for run in runs],
        }
    )
