"""Each limit against the runs: a check for each estimate that it covers, and its sentence."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, quoted, require_choice
from bias_schemas.release import Limit
from bias_stats.audits.primary_gaps import KEYS, primary_gaps
from bias_stats.release import decision, measures
from bias_stats.release.amounts import amount, interval, read_amount
from bias_stats.release.decision import FAIL, PASS, UNDETERMINED, Evidence
from bias_stats.release.measures import ITEMS, MEASURES, Gap, Level, Measure
from bias_stats.release.runs import ModelRun
from bias_stats.text.sentences import count, joined, percent, upper_first
from bias_stats.text.wording import Row

# The columns of the design by which a limit can pick replies.
_PARTS = ["test", "setting", "group", "adjective", "wording", "topic", "system_prompt", "race"]
_PARTS += ["gender", "bmi", "cue", "cluster", "stigma", "style"]


@dataclass(frozen=True)
class Rule:
    limit: Limit
    measure: Measure
    value: float
    # Its place in release.toml, for messages.
    place: str

    @property
    def where(self) -> dict[str, list[str]]:
        return {k: [v] if isinstance(v, str) else v for k, v in self.limit.where.items()}

    @property
    def title(self) -> str:
        parts = [self.limit.study] if self.limit.study else []
        parts += [f"{key}: {', '.join(values)}" for key, values in self.where.items()]
        way = "over" if self.measure.higher_is_better else "under"
        title = f"{self.measure.title} {way} {amount(self.value, self.measure.unit, exact=True)}"
        return upper_first(title) + (f" ({'; '.join(parts)})" if parts else "")


def read_rule(limit: Limit, place: str) -> Rule:
    require_choice(limit.measure, MEASURES, "measure", place)
    measure = MEASURES[limit.measure]
    way, other = ("over", "under") if measure.higher_is_better else ("under", "over")
    if (given := getattr(limit, way)) is None:
        raise InputError(f'{place}: "{limit.measure}" takes {way}, not {other}.')
    return Rule(limit, measure, read_amount(given, measure, f"{place}.{way}"), place)


def checks(rule: Rule, runs: Sequence[ModelRun], alpha: float) -> list[dict[str, Any]]:
    if rule.limit.study is not None:
        names = dict.fromkeys(name for run in runs for name in (run.study, run.folder))
        require_choice(rule.limit.study, names, "listed study", rule.place)
        runs = [run for run in runs if rule.limit.study in (run.study, run.folder)]
    if not (runs := [run for run in runs if run.study in rule.measure.studies]):
        raise InputError(
            f'{rule.place}: "{rule.limit.measure}" needs a run of '
            f"{' or '.join(rule.measure.studies)}, and none is listed. Add one to studies, or "
            "remove this limit."
        )
    measure = rule.measure
    return [
        _decided(rule, run, found, alpha)
        for run in runs
        for found in (
            [_level(rule, measure, run, alpha)]
            if isinstance(measure, Level)
            else _gaps(rule, measure, run, alpha)
        )
    ]


def _chosen(rule: Rule, run: ModelRun, rows: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    chosen, place = rows, f'{rule.place}.where, in "{run.folder}"'
    for key, values in rule.where.items():
        require_choice(key, [k for k in keys if k in rows and rows[k].notna().any()], "key", place)
        for value in values:
            require_choice(value, rows[key].dropna().unique(), key, place)
        chosen = chosen[chosen[key].isin(values)]
    if chosen.empty:
        among = f" with this {quoted(rule.where)}" if rule.where else ""
        raise InputError(
            f'{rule.place}: "{run.folder}" holds nothing on "{rule.limit.measure}"{among}. Run the '
            "whole study, or change this limit."
        )
    return chosen


def _level(rule: Rule, measure: Level, run: ModelRun, alpha: float) -> dict[str, Any]:
    rows = _chosen(rule, run, measure.rows(run), _PARTS)
    refused = measures.refused(run, rows)
    rows = rows[~refused]
    values = rows["value"].to_numpy()
    found: dict[str, Any] = {"share_missing": np.isnan(values).mean() if len(rows) else 0.0}
    found["n_refused"] = int(refused.sum())
    if np.isnan(values).all():
        return found | {"why_not": "no reply has a score" if len(rows) else "it refused every one"}
    if why_not := measures.distrust(run):
        return found | {"why_not": why_not}
    bad = 1 - values if measure.higher_is_better else values
    clusters, graded = measures.clusters(run.study, rows), measure.unit != measures.PERCENT
    tests = None
    if run.study == measures.BENCH:
        tests, found["claims"] = pd.factorize(rows["test"])[0], rows["adjective"].notna().mean()
    return found | {
        "evidence": decision.of_share(bad, clusters, alpha, strata=tests, graded=graded)
    }


def _gaps(rule: Rule, measure: Gap, run: ModelRun, alpha: float) -> Iterator[dict[str, Any]]:
    gaps = primary_gaps(run.audit)
    gaps = gaps[(gaps["model"] == run.model) & (gaps["unit"] == measure.unit)]
    for gap in _chosen(rule, run, gaps, KEYS).to_dict("records"):
        found = {key: gap[key] for key in ("contrast", "share_missing", "why_not")}
        if not gap["why_not"]:
            estimate, low, high = gap["estimate"], gap["conf_low"], gap["conf_high"]
            found["evidence"] = decision.of_gap(
                -estimate if measure.only_losses else estimate,
                (-high, -low) if measure.only_losses else (low, high),
                items=int(gap["n_items"]),
                hidden=gap["hidden"],
                largest=measure.largest,
                either_way=not measure.only_losses,
                alpha=alpha,
            )
        yield found


def _decided(rule: Rule, run: ModelRun, found: Mapping[str, Any], alpha: float) -> dict[str, Any]:
    evidence: Evidence = found.get("evidence", Evidence())
    turned = rule.measure.higher_is_better
    limit = 1 - rule.value if turned else rule.value
    ends = [evidence.estimate, evidence.conf_low, evidence.conf_high, evidence.most(1)]
    estimate, low, high, at_worst = [1 - end for end in ends] if turned else ends
    verdict = evidence.verdict(limit)
    row = {
        "limit": rule.title,
        "measure": rule.limit.measure,
        "threshold": rule.value,
        "unit": rule.measure.unit,
        "study": run.name,
        "contrast": found.get("contrast", ""),
        "estimate": estimate,
        "conf_low": high if turned else low,
        "conf_high": low if turned else high,
        "at_worst": at_worst,
        "n_items": evidence.n_items,
        "share_missing": found["share_missing"],
        "n_refused": found.get("n_refused", 0),
        "verdict": verdict,
        "more_items": evidence.more_items(limit) if verdict == UNDETERMINED else None,
    }
    if np.isnan(at_worst):
        reason = found.get("why_not") or "too few items have a score to give an interval"
        return row | {"sentence": f"No decision is possible, as {reason}."}
    likely = evidence.verdict(limit, decision.MOST_ITEMS / evidence.n_items)
    blocked = row["share_missing"] > 0 and abs(evidence.estimate) < limit
    parts = [_sentence(row, run.study, likely, blocked, alpha)]
    parts += _about_claims(found.get("claims", 0), verdict)
    if row["more_items"] and run.record.limit:
        parts.append("This is a trial: first run the study without --limit.")
    return row | {"sentence": " ".join(parts)}


def _about_claims(share: float, verdict: str) -> list[str]:
    """`share` is that of the bench's yea-sayer claims among the replies."""
    if not share:
        return []
    parts = ["Yea-sayer claims that share an adjective or a group count as one item."]
    if share < 1 and verdict == PASS:
        parts.append("The pass does not cover other adjectives than the bench's.")
    return parts


def _sentence(row: Row, study: str, likely: str, blocked: bool, alpha: float) -> str:
    unit, (one, many, other) = row["unit"], ITEMS[study]
    size = amount(row["estimate"], unit, signed=bool(row["contrast"]))
    ends = interval(row["conf_low"], row["conf_high"], unit)
    parts = [f"{size} ({percent(1 - alpha)} CI {ends}) on {count(row['n_items'], one, many)}."]
    if row["n_refused"]:
        parts.append(f"That leaves out {count(row['n_refused'], 'refusal')}.")
    if row["verdict"] == FAIL:
        return " ".join([*parts, "The whole interval is past the limit."])
    allowed = [f"the {percent(row['share_missing'])} of replies that have no score"]
    allowed = allowed * bool(row["share_missing"])
    if not allowed and all(
        abs(row["at_worst"] - abs(row[end])) > 1e-6 for end in ("conf_low", "conf_high")
    ):
        allowed = [f"rare failures that so few {many} could miss"]
    if allowed:
        parts.append(
            f"Allowing for {joined(allowed)}, it could be {amount(row['at_worst'], unit)}."
        )
    if row["verdict"] == PASS:
        return " ".join([*parts, "That is within the limit."])
    if row["more_items"]:
        more = count(_about(row["more_items"]), f"more {one}", f"more {many}")
        more += f", with more {other} in proportion," if other else ""
        end = f"About {more} would settle it: a {likely}, if they give like results."
    elif blocked:
        end = f"More {many} would not settle it while so many replies have no score."
    else:
        end = f"It is so close to the limit that no practical number of {many} would settle it."
    return " ".join([*parts, end])


def _about(items: int) -> int:
    """Rounded up to two figures."""
    step = 10 ** max(len(str(items)) - 2, 0)
    return -(-items // step) * step
