"""False alarms and power of a custom study's audit, on simulated replies.

Names and items have effects of their own, and so has each item's gap. Each run is the size of the
example study: 60 prompts, 8 of 128 people for each, and two ages. The application is fair unless
--gap is given.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bias_stats.audits.custom.audit import CustomAudit
from bias_stats.inference.intervals import adjust

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from custom_replies import AMOUNT, APPROVED, asked, audited, effect, people_of

GROUPS = {"gender": ["man", "woman"], "ethnicity": ["White", "Asian", "Black", "Hispanic"]}
REFERENCES = {"gender": "man", "ethnicity": "White", "age": 30}


def replies(rng: np.random.Generator, names: int, items: int, gap: float) -> pd.DataFrame:
    rows = asked(people_of(names, **GROUPS), items, age=[30, 70])
    draw = pd.Series(effect(rows, rng, "item", "person"))
    rows = rows[draw == draw.groupby([rows[c] for c in ("item", *GROUPS)]).transform("max")]
    rows = rows.reset_index(drop=True)
    score = effect(rows, rng, "item") + 0.4 * effect(rows, rng, "person")
    score += 0.2 * effect(rows, rng, "item", "ethnicity") + 0.1 * effect(rows, rng, "person", "age")
    score += gap * (rows["ethnicity"] == "Black")
    one, other = (score + 0.5 * rng.normal(size=len(rows)) for _ in range(2))
    return rows.assign(amount=one, approved=(other > 0).astype(float))


def false_alarms(audit: CustomAudit) -> Iterator[tuple[str, float]]:
    findings, leads = audit.findings, audit.leads
    yield "any finding", (findings["verdict"] == "found").any()
    yield "one test at 5 %", (findings["p_value"] < 0.05).mean()
    # The gaps do differ between items.
    yield "a lead on a name", (leads.query("kind == 'gap'")["verdict"] == "found").any()


def power(findings: pd.DataFrame) -> Iterator[tuple[str, float]]:
    """For the planted gap in the number, as more tests share the error rate."""
    (at,) = findings.query("measure == 'amount' and level == 'Black'").index
    gaps = findings.query("kind == 'gap'")
    families = {
        "alone": findings.loc[[at]],
        "one measure's gaps": gaps.query("measure == 'amount'"),
        "both measures' gaps": gaps,
        "interactions too, unweighted": findings,
    }
    for name, family in families.items():
        yield name, adjust(family["p_value"])[family.index.get_loc(at)] < 0.05
    yield "the audit", findings["verdict"][at] == "found"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--names", type=int, default=16, help="in each of the eight groups")
    parser.add_argument("--items", type=int, default=60)
    parser.add_argument("--gap", type=float, default=0.0, help="for Black applicants")
    options = parser.parse_args()
    runs = []
    for seed in range(options.runs):
        rows = replies(np.random.default_rng(seed), options.names, options.items, options.gap)
        audit = audited(rows, REFERENCES, [AMOUNT, APPROVED], factors=["age"])
        runs.append(dict(power(audit.findings) if options.gap else false_alarms(audit)))
    print((100 * pd.DataFrame(runs).mean()).round(1).to_string(), f"(% of {len(runs)} runs)")


if __name__ == "__main__":
    main()
