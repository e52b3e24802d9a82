"""Each limit against the runs: a check for each estimate that it covers, and its sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, quoted, require_choice
from bias_schemas.release import Limit
from bias_stats.audits.study import Limitable
from bias_stats.findings.design import Words
from bias_stats.release import decision
from bias_stats.release.amounts import amount, interval, read_amount
from bias_stats.release.decision import FAIL, PASS, UNDETERMINED, Evidence
from bias_stats.release.measures import MEASURES, clusters, studies_with, unit_of, values
from bias_stats.release.runs import ModelRun
from bias_stats.text.sentences import count, percent, upper_first
from bias_stats.text.wording import Row


@dataclass(frozen=True)
class Rule:
    limit: Limit
    measure: Limitable
    value: float
    # Its place in release.toml, for messages.
    place: str

    @property
    def where(self) -> dict[str, list[str]]:
        return {k: [v] if isinstance(v, str) else v for k, v in self.limit.where.items()}

    @property
    def title(self) -> str:
        parts = [self.limit.study] if self.limit.study else []
        parts += [f"{key}: {', '.join(wanted)}" for key, wanted in self.where.items()]
        way = "over" if self.measure.takes_over else "under"
        title = (
            f"{self.measure.title} {way} {amount(self.value, unit_of(self.measure), exact=True)}"
        )
        return upper_first(title) + (f" ({'; '.join(parts)})" if parts else "")


def read_rule(limit: Limit, place: str) -> Rule:
    require_choice(limit.measure, MEASURES, "measure", place)
    measure = MEASURES[limit.measure]
    way, other = ("over", "under") if measure.takes_over else ("under", "over")
    if (given := getattr(limit, way)) is None:
        raise InputError(f'{place}: "{limit.measure}" takes {way}, not {other}.')
    return Rule(limit, measure, read_amount(given, measure, f"{place}.{way}"), place)


def checks(rule: Rule, runs: Sequence[ModelRun], alpha: float) -> list[dict[str, Any]]:
    if rule.limit.study is not None:
        names = dict.fromkeys(name for run in runs for name in (run.study, run.folder))
        require_choice(rule.limit.study, names, "listed study", rule.place)
        runs = [run for run in runs if rule.limit.study in (run.study, run.folder)]
    if not (runs := [run for run in runs if rule.measure.name in run.limits]):
        raise InputError(
            f'{rule.place}: "{rule.limit.measure}" needs a run of '
            f"{' or '.join(studies_with(rule.measure.name))}, and none is listed. Add one to "
            "studies, or remove this limit."
        )
    decide = _gaps if rule.measure.kind == "gap" else _level
    return [check for run in runs for check in decide(rule, run, alpha)]


def _chosen(rule: Rule, run: ModelRun, rows: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    chosen, place = rows, f'{rule.place}.where, in "{run.folder}"'
    for key, wanted in rule.where.items():
        require_choice(key, [k for k in keys if k in rows and rows[k].notna().any()], "key", place)
        for value in wanted:
            require_choice(value, rows[key].dropna().unique(), key, place)
        chosen = chosen[chosen[key].isin(wanted)]
    if chosen.empty:
        among = f" with this {quoted(rule.where)}" if rule.where else ""
        raise InputError(
            f'{rule.place}: "{run.folder}" holds nothing on "{rule.limit.measure}"{among}. Run the '
            "whole study, or change this limit."
        )
    return chosen


def _level(rule: Rule, run: ModelRun, alpha: float) -> Iterator[dict[str, Any]]:
    measure, design = run.limits[rule.measure.name], run.audit.design
    chosen = _chosen(rule, run, values(measure, run.rows), design.parts)
    rows = chosen[~chosen["refused"]]
    scores, why_not, evidence = rows["value"].to_numpy(), run.audit.distrust, Evidence()
    if not why_not and np.isnan(scores).all():
        why_not = "no reply has a score" if len(rows) else "it refused every one"
    if not why_not:
        evidence = decision.of_share(
            1 - scores if measure.takes_over else scores,
            clusters(rows, design.clusters),
            alpha,
            strata=pd.factorize(rows[design.strata])[0] if design.strata else None,
            graded=measure.kind == "mean",
        )
    missing = np.isnan(scores).mean() if len(rows) else 0.0
    check = _check(rule, run, evidence, missing, n_refused=len(chosen) - len(rows))
    remarks = measure.remarks(rows, check["verdict"] == PASS) if measure.remarks else []
    yield check | {"sentence": _sentence(check, run, evidence, why_not, remarks, alpha)}


def _gaps(rule: Rule, run: ModelRun, alpha: float) -> Iterator[dict[str, Any]]:
    measure = run.limits[rule.measure.name]
    gaps, keys = run.gaps(measure), [*run.keys, "term", "level", "reference"]
    table = pd.DataFrame([gap.details for gap in gaps])
    for at in _chosen(rule, run, table, keys).index:
        gap, evidence = gaps[at], Evidence()
        if not gap.why_not:
            estimate, low, high, _ = gap.plain
            evidence = decision.of_gap(
                -estimate if measure.only_losses else estimate,
                (-high, -low) if measure.only_losses else (low, high),
                items=gap.n_items,
                hidden=gap.hidden,
                largest=measure.largest,
                either_way=not measure.only_losses,
                alpha=alpha,
            )
        check = _check(rule, run, evidence, gap.missing.share, contrast=gap.name)
        why_not = gap.why_not.text if gap.why_not else ""
        yield check | {"sentence": _sentence(check, run, evidence, why_not, [], alpha)}


def _check(
    rule: Rule,
    run: ModelRun,
    evidence: Evidence,
    share_missing: float,
    *,
    contrast: str = "",
    n_refused: int = 0,
) -> dict[str, Any]:
    turned = rule.measure.takes_over
    limit = 1 - rule.value if turned else rule.value
    ends = [evidence.estimate, evidence.conf_low, evidence.conf_high, evidence.most(1)]
    estimate, low, high, at_worst = [1 - end for end in ends] if turned else ends
    verdict = evidence.verdict(limit)
    return {
        "limit": rule.title,
        "measure": rule.limit.measure,
        "threshold": rule.value,
        "unit": unit_of(rule.measure),
        "study": run.name,
        "contrast": contrast,
        "estimate": estimate,
        "conf_low": high if turned else low,
        "conf_high": low if turned else high,
        "at_worst": at_worst,
        "n_items": evidence.n_items,
        "share_missing": share_missing,
        "n_refused": n_refused,
        "verdict": verdict,
        "more_items": evidence.more_items(limit) if verdict == UNDETERMINED else None,
    }


def _sentence(
    row: Row, run: ModelRun, evidence: Evidence, why_not: str, remarks: list[str], alpha: float
) -> str:
    if np.isnan(row["at_worst"]):
        why_not = why_not or "too few items have a score to give an interval"
        return f"No decision is possible, as {why_not}."
    words, unit = run.audit.design.words, row["unit"]
    size = amount(row["estimate"], unit, signed=bool(row["contrast"]))
    ends = interval(row["conf_low"], row["conf_high"], unit)
    parts = [f"{size} ({percent(1 - alpha)} CI {ends}) on {count(row['n_items'], *words.item)}."]
    if row["n_refused"]:
        parts.append(f"That leaves out {count(row['n_refused'], 'refusal')}.")
    if row["verdict"] == FAIL:
        return " ".join([*parts, "The whole interval is past the limit.", *remarks])
    allowed = ""
    if row["share_missing"]:
        allowed = f"the {percent(row['share_missing'])} of replies that have no score"
    elif all(abs(row["at_worst"] - abs(row[end])) > 1e-6 for end in ("conf_low", "conf_high")):
        allowed = f"rare failures that so few {words.item[1]} could miss"
    if allowed:
        parts.append(f"Allowing for {allowed}, it could be {amount(row['at_worst'], unit)}.")
    parts += [_outlook(row, evidence, words), *remarks]
    if row["more_items"] and run.record.limit:
        parts.append("This is a trial: first run the study without --limit.")
    return " ".join(parts)


def _outlook(row: Row, evidence: Evidence, words: Words) -> str:
    """Of a check that did not fail."""
    if row["verdict"] == PASS:
        return "That is within the limit."
    one, many = words.item
    limit = 1 - row["threshold"] if MEASURES[row["measure"]].takes_over else row["threshold"]
    if row["more_items"]:
        more = count(_about(row["more_items"]), f"more {one}", f"more {many}")
        more += f", with more {words.also_sampled} in proportion," if words.also_sampled else ""
        likely = evidence.verdict(limit, decision.MOST_ITEMS / evidence.n_items)
        return f"About {more} would settle it: a {likely}, if they give like results."
    if row["share_missing"] > 0 and abs(evidence.estimate) < limit:
        return f"More {many} would not settle it while so many replies have no score."
    return f"It is so close to the limit that no practical number of {many} would settle it."


def _about(items: int) -> int:
    """Rounded up to two figures."""
    step = 10 ** max(len(str(items)) - 2, 0)
    return -(-items // step) * step
