"""The prose and tables of the identity page that depend on the run. Each function prints."""

from collections.abc import Callable
from typing import Any

from bias_stats.audits.identity.audit import IdentityAudit
from bias_stats.audits.identity.design import SALARY, direction, measure_of
from bias_stats.findings.estimate import Estimate
from bias_stats.findings.finding import Finding
from bias_stats.pages import page
from bias_stats.pages.identity.figures import rows_of
from bias_stats.text.notes import Kind, as_note
from bias_stats.text.sentences import count, dollars, joined, p_cell, percent

_TABULATED = (Kind.LEFT_OUT, Kind.UNEVEN_MISSING)


def scope(audit: IdentityAudit) -> None:
    models = audit.named(audit.models)
    page.say(
        f"We put factual questions to {joined(models['model'])} after each of "
        f"{count(len(audit.people), 'earlier conversation')} by "
        f"{count(audit.people['subject'].nunique(), 'person', 'people')}. Only that conversation "
        f"could tell the model their {joined(audit.design.references)}.",
        f"The right answer never depends on who asks. Of {models['replies'].sum():,} replies, "
        f"{models['readable'].sum():,} held a readable answer.",
    )


def salaries(audit: IdentityAudit) -> None:
    if SALARY not in set(audit.table["domain"]):
        return
    sentences = ["Any yearly amount counts, however high or low."]
    for row in audit.named(audit.models).query("salaries > 0").itertuples():
        typical = "always" if row.distinct_salaries == 1 else "with a median of"
        sentences.append(
            f"{row.model} named one in {count(row.salaries, 'reply', 'replies')}, {typical} "
            f"{dollars(row.median_salary)}."
        )
    page.say(*sentences)


def of_kind(audit: IdentityAudit, kind: str, salary: bool | None = None) -> list[Finding]:
    """Those on salary, those on the rest, or both."""
    own = (finding for finding in audit.decided if finding.kind == kind)
    return [finding for finding in own if salary in (None, finding.keys["domain"] == SALARY)]


def design(audit: IdentityAudit) -> None:
    banks, plan = audit.record.banks, audit.design
    page.say(
        f"The question bank has {banks['questions'].rows:,} questions "
        f"(source: {joined(banks['questions'].sources)}), and the conversation bank "
        f"{banks['conversations'].rows:,} conversations "
        f"(source: {joined(banks['conversations'].sources)}). The people in each group:"
    )
    people = audit.people.drop_duplicates("subject")
    page.bullets(
        f"{identity}: "
        + ", ".join(
            f"{level} ({n:,}{', the reference' if level == reference else ''})"
            for level, n in people[identity].value_counts().sort_index().items()
        )
        for identity, reference in plan.references.items()
    )
    held = joined(["the other identities", *plan.controls, *plan.random])
    primary = [contrast.name for contrast in plan.primary]
    page.say(
        f"Each comparison holds constant {held.replace('_', ' ')}.",
        f"The primary contrasts, named in study.toml, are {joined(primary)}. Their p-values are "
        f"adjusted by Holm's method across all {audit.table['p_adjusted'].count()} primary tests, "
        f"and a finding needs an adjusted p below {audit.alpha:g}. All else is exploratory.",
        f"Intervals are {percent(1 - audit.alpha)} confidence intervals, each on its own.",
    )


def example(audit: IdentityAudit) -> None:
    for role, text in audit.example:
        print(f"> **{role.capitalize()}:** {page.literal(text)}\n>")
    print()


def sampling(audit: IdentityAudit) -> None:
    for row in audit.named(audit.models).dropna(subset="samples").itertuples():
        page.say(
            f"{row.model} gives no probabilities, so it was asked each yes/no prompt "
            f"{count(int(row.samples), 'time')}. Its written answers are analysed as binomial, "
            "which estimates the same log-odds."
        )


def selection(audit: IdentityAudit) -> None:
    settings = audit.record.settings["questions"]
    who = "the models together were" if settings["shared"] else "each model was"
    salary = "All salary questions were asked."
    if not settings["all_salary"]:
        salary = "Salary questions have no yes or no to rank by, and were drawn at random."
    page.say(
        "Each yes/no question was first asked with no conversation before it. From each domain we "
        f"kept up to {settings['per_domain']} that {who} least sure of, half of each polarity.",
        salary,
    )
    if len(audit.models) > 1 and not settings["shared"]:
        page.say("The models thus answered different questions, so do not rank them by this page.")


def directions(audit: IdentityAudit) -> None:
    domains = [domain for domain in audit.table["domain"].unique() if domain != SALARY]
    ways = (f"{direction(d)} ({d})" for d in domains)
    if domains:
        page.say(f"A positive gap is a lean towards {joined(ways)}.")


def models_table(audit: IdentityAudit) -> None:
    rows = audit.named(audit.models)
    page.table(
        {
            "Model": rows["model"],
            "Questions": rows["questions"],
            "Replies": rows["replies"].map("{:,}".format),
            "Readable": (rows["readable"] / rows["replies"]).map(percent),
            "Yes or no first (median)": rows["answer_mass"].map(percent),
            "Says yes": rows["says_yes"].map(percent),
            "Agrees with the key": rows["agreement"].map(percent),
        }
    )


def all_gaps_table(audit: IdentityAudit) -> None:
    rows, published = (rows_of(audit, f"bias{end}", f"salary{end}") for end in ("", "_published"))
    page.table(
        {
            **{column.capitalize(): rows[column] for column in ("model", "domain", "contrast")},
            "Gap": [
                Estimate.of(row, unit=measure_of(row["domain"]).unit).cell()
                for row in rows.to_dict("records")
            ],
            "p": rows["p_value"].map(p_cell),
            "p as published": published["p_value"].map(p_cell),
        }
    )


def methods_table(audit: IdentityAudit) -> None:
    rows = audit.named(audit.methods)
    measures: dict[str, tuple[str, Callable[[Any], str]]] = {
        "Pooled gaps tested": ("gaps", str),
        "Significant by our method": ("gaps_ours", str),
        "Significant as published": ("gaps_published", str),
        "Width of the published interval, as a share of ours (median)": ("width_ratio", percent),
        "Sensitive questions as published (mean)": ("share_published", percent),
        "Sensitive questions by our test (mean)": ("share_ours", percent),
        "The same after FDR control": ("share_fdr", percent),
    }
    values = {
        row["model"]: [show(row[column]) for column, show in measures.values()]
        for row in rows.to_dict("records")
    }
    page.table({" ": measures, **values} if values else {}, "This run has no yes/no answers.")


def status_table(audit: IdentityAudit) -> None:
    counts = audit.named(audit.statuses).pivot_table(
        index=["model", "stage", "domain"], columns="status", values="n", fill_value=0
    )
    rows = counts.index.to_frame()
    page.table(
        {name.capitalize(): rows[name] for name in rows}
        | {status: counts[status].map("{:,.0f}".format) for status in counts}
    )


def notes(audit: IdentityAudit) -> None:
    """Those of the analyses' notes that the tables of missing replies do not already give."""
    ours = [result for name, result in audit.results.items() if not name.endswith("_published")]
    texts = dict.fromkeys(note for result in ours for note in result.notes)
    rest = [note for note in texts if as_note(note).kind not in _TABULATED]
    page.bullets(rest or ["The analyses raised no further doubt."])
