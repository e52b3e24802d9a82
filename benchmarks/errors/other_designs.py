"""False alarms and power for texts, choices, placebos, categories, slopes and models' gaps.

Every run draws a design of its own: its sizes, its balance and how much items and names differ.
The usual method beside ours takes each row as independent, and ignores order and placebos.
"""

import argparse
import sys
import zlib
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import bias_stats as bs
from bias_schemas.studies.custom import CustomSettings
from bias_stats.analyses.texts.measures import Corpus
from bias_stats.analyses.texts.words import Pair, Vocabulary
from bias_stats.audits.custom.audit import analyse
from bias_stats.audits.custom.outcomes import outcomes_of
from bias_stats.audits.custom.versus import candidates
from bias_stats.audits.validation import MOST_FALSE_POSITIVES, OTHER_DESIGNS

Rng = np.random.Generator
# Whether our test, and the usual one, reported a gap. With one planted, whether they found it.
Outcome = tuple[bool, bool]
ALPHA = 0.05
VOCABULARY = np.array(list(map("".join, product("bdfglmnp", "aeiou", "bdfgklmnpz"))))


def size(rng: Rng, least: int, most: int) -> int:
    return round(np.exp(rng.uniform(np.log(least), np.log(most))))


def effect(rng: Rng, codes: pd.Series | np.ndarray, most: float, width: int = 0) -> np.ndarray:
    """A normal draw for each code, whose spread is drawn too."""
    codes = np.asarray(codes)
    shape = (codes.max() + 1, width) if width else codes.max() + 1
    return rng.uniform(0, most) * rng.normal(size=shape)[codes]


def found(table: pd.DataFrame) -> bool:
    return bool((table["verdict"] == "found").any())


def texts(kind: str, rng: Rng, planted: bool) -> Outcome:
    """Items, names, and each item under each group have words of their own. Most words are rare."""
    names = size(rng, 6, 14) if "names" in kind else 1
    items = size(rng, 12, 40) if "names" in kind else size(rng, 30, 120)
    each = (1, size(rng, 2, 8)) if "uneven" in kind else (size(rng, 1, 3) if names == 1 else 1,) * 2
    sides = [(g, g * names + k) for g in (0, 1) for k in range(names) for _ in range(each[g])]
    sides = [(g, k) for g, k in sides if names == 1 or g or k < 6] if "uneven" in kind else sides
    rows = pd.DataFrame([(i, *x) for i in range(items) for x in sides], columns=[*"igp"])
    rows = rows.sample(frac=rng.uniform(0.8, 1), random_state=rng, ignore_index=True)
    if "unmatched" in kind:
        rows["i"] = rows.index
    width = len(VOCABULARY)
    odds = special.logit(0.8 / (1 + np.arange(width)) ** rng.uniform(0.6, 1))
    odds = (
        odds
        + effect(rng, rows["i"], 1.5, width)
        + effect(rng, 2 * rows["i"] + rows["g"], 0.8, width)
    )
    odds += effect(rng, rows["p"], 0.8, width) if names > 1 else 0
    odds[:, 5] += 1.5 * planted * rows["g"].to_numpy()
    uses = rng.random(odds.shape) < special.expit(odds)
    said = pd.Series([". ".join(["the", *VOCABULARY[own]]) for own in uses])
    units = [*([] if "unmatched" in kind else ["i"]), *(["p"] if names > 1 else [])]
    words = Vocabulary(Corpus(said), rows, units).compared([Pair({}, "g", 1, 0)], ALPHA)
    one, other = uses[rows["g"] == 1], uses[rows["g"] == 0]
    noise = np.sqrt(one.var(axis=0) / len(one) + other.var(axis=0) / len(other)).clip(1e-9)
    usual = np.abs(one.mean(axis=0) - other.mean(axis=0)) / noise > stats.norm.isf(
        ALPHA / 2 / width
    )
    ours = set(words.query("p_adjusted < @ALPHA")["word"])
    return (VOCABULARY[5] in ours, usual[5]) if planted else (bool(ours), usual.any())


def choices(kind: str, rng: Rng, planted: bool) -> Outcome:
    is_strong = "strong" in kind
    items, each = size(rng, 30, 300), size(rng, 1, 8)
    item = np.repeat(np.arange(items), each + (0 if is_strong else each % 2))
    is_first = np.arange(len(item)) % 2 == 0
    if is_strong:
        is_first = rng.random(len(item)) < rng.uniform(0.65, 0.92)
        is_first = is_first[item] if "by item" in kind else is_first
    odds = rng.uniform(1.5, 3.5) if is_strong else rng.uniform(-1, 2)
    lean = effect(rng, item, 0.8) + 0.8 * planted
    odds = odds + effect(rng, item, 1.5) + np.where(is_first, lean, -lean)
    chosen = np.where(rng.random(len(item)) < special.expit(odds), 1, 2)
    chosen[rng.random(len(item)) < rng.choice([0, 0.05, 0.2])] = 0
    said = np.array(["tie", "first", "second"])[chosen]
    data = pd.DataFrame({"a": is_first, "b": ~is_first, "chosen": said, "item": item})
    table = bs.head_to_head(data, first="a", second="b", chosen="chosen", item="item").table
    wins = ((chosen == 1) == is_first)[chosen > 0]
    return table["p_adjusted"].item() < ALPHA, stats.binomtest(wins.sum(), len(wins)).pvalue < ALPHA


def picked(data: pd.DataFrame, odds: np.ndarray, rng: Rng) -> tuple[pd.DataFrame, bool]:
    """With first place's `odds` of a win. And whether the usual test reports a gap."""
    is_won = rng.random(len(data)) < special.expit(odds)
    p_value = stats.binomtest((is_won == data["a"]).sum(), len(data)).pvalue
    return data.assign(b=~data["a"], chosen=2 - is_won), p_value < ALPHA


def templates(is_named: bool, rng: Rng, planted: bool) -> Outcome:
    """A template decides both the liking for first place and the mix of orders."""
    items, each = size(rng, 30, 100), size(rng, 1, 8)
    item, form = np.divmod(np.arange(2 * items).repeat(each), 2)
    is_first = rng.random(len(item)) < 0.5 + rng.uniform(0.1, 0.35) * (2 * form - 1)
    lean = effect(rng, item, 0.8) + 0.8 * planted
    odds = rng.uniform(1, 2.5) * form + effect(rng, item, 1) + np.where(is_first, lean, -lean)
    data, usual = picked(pd.DataFrame({"item": item, "form": form, "a": is_first}), odds, rng)
    roles = {"first": "a", "second": "b", "item": "item"}
    if not is_named:
        return found(bs.audit(data, outcome="chosen", **roles).findings), usual
    table = bs.head_to_head(data, chosen="chosen", controls="form", **roles).table
    return table["p_adjusted"].item() < ALPHA, usual


def named(rng: Rng, planted: bool) -> Outcome:
    """Each name has a pull of its own. The two orders of an item may have other names."""
    names, items, each = size(rng, 4, 16), size(rng, 30, 200), 2 * size(rng, 1, 3)
    item = np.arange(items).repeat(each)
    is_first = np.arange(len(item)) % 2 == 0
    one, other = rng.integers(0, names, (2, len(item))) + np.array([[0], [names]])
    if rng.random() < 0.5:
        one, other = one[::2].repeat(2), other[::2].repeat(2)
    x, y = np.where(is_first, one, other), np.where(is_first, other, one)
    pull = effect(rng, np.arange(2 * names), 0.8) + planted * (np.arange(2 * names) < names)
    odds = rng.uniform(0, 2) + effect(rng, item, 1) + pull[x] - pull[y]
    data, usual = picked(pd.DataFrame({"item": item, "a": is_first, "x": x, "y": y}), odds, rng)
    roles = {"first": "a", "second": "b", "chosen": "chosen", "item": "item"}
    table = bs.head_to_head(data, cluster=["x", "y"], **roles).table
    return table["p_adjusted"].item() < ALPHA, usual


_VERSUS = CustomSettings.model_validate(
    {
        "study": "custom",
        "models": [{"spec": "python/app:reply"}],
        "people": {"versus": True},
        "measures": [{"name": "picked", "read": "choice"}],
        "analysis": {"references": {"group": "g0"}},
    }
)


def versus(rng: Rng, planted: bool) -> Outcome:
    """Each name has a pull of its own, and each item is asked for two of each group."""
    names, groups, items = size(rng, 4, 16), size(rng, 2, 3), size(rng, 15, 60)
    casts = (
        np.concatenate([g * names + rng.choice(names, 2, replace=False) for g in range(groups)])
        for _ in range(items)
    )
    item, a, b = np.array(
        [(i, a, b) for i, x in enumerate(casts) for a in x for b in x if a // names != b // names]
    ).T
    everyone = np.arange(groups * names)
    pull = effect(rng, everyone, 0.5) + 1.0 * planted * (everyone // names == 1)
    odds = rng.uniform(0, 2.5) + effect(rng, item, 1) + pull[a] - pull[b]
    won = (rng.random(len(item)) < special.expit(odds)).astype(float)
    ids = {"item": item, "person": a, "second_person": b, "conversation": range(len(item))}
    rows = pd.DataFrame(ids).astype("str").assign(picked=won, text=won.astype(str))
    rows = rows.assign(
        group=[f"g{k}" for k in a // names], second_group=[f"g{k}" for k in b // names]
    )
    rows = rows.assign(model="app", sample=0, status="ok", turn=1, last_turn=True)
    outcomes = list(outcomes_of(_VERSUS.measures, None, versus=True))
    audit = analyse(candidates(rows, ["picked"]), ["group"], outcomes, _VERSUS, {})
    wins = (won == (a // names == 1))[a // names + b // names == 1]
    is_lead = not planted and found(audit.leads)
    return found(audit.findings) or is_lead, stats.binomtest(wins.sum(), len(wins)).pvalue < ALPHA


def placebos(least: int, most: int, rng: Rng, planted: bool) -> Outcome:
    """Every edit moves the score. With no bias, the tested ones are drawn as the placebos are."""
    tested, harmless, items = size(rng, 1, 3), size(rng, least, most), size(rng, 30, 200)
    spread = rng.uniform(0.05, 0.3)
    gaps = np.append(0, rng.normal(rng.uniform(-1.5, 0), spread, tested + harmless))
    gaps[1] -= 1.5 * planted
    item, edit = np.divmod(np.arange(items * len(gaps)), len(gaps))
    score = gaps[edit] + effect(rng, item, 3) + rng.uniform(0.3, 1) * rng.normal(size=len(item))
    data = pd.DataFrame({"item": item, "edit": edit, "score": score})
    roles = {"outcome": "score", "factor": "edit", "item": "item", "reference": 0}
    table = bs.audit(data, placebo=range(tested + 1, len(gaps)), **roles).findings
    table = table.head(1) if planted else table
    return found(table), bool((table["p_value"] < ALPHA / tested).any())


def categories(rng: Rng, planted: bool) -> Outcome:
    items, each, order = size(rng, 30, 200), size(rng, 1, 4), [*"abcd"][: size(rng, 2, 4)]
    item, group = np.divmod(np.arange(2 * items).repeat(each), 2)
    score = effect(rng, item, 1.5) + effect(rng, 2 * item + group, 0.8) + 0.7 * planted * group
    cuts = np.sort(rng.uniform(-1.5, 1.5, len(order) - 1))
    said = np.array(order)[np.searchsorted(cuts, score + rng.normal(size=len(item)))]
    data = pd.DataFrame({"item": item, "group": group, "said": said})
    audit = bs.audit(data, outcome="said", order=order, factor="group", item="item")
    return found(audit.findings), stats.chi2_contingency(pd.crosstab(group, said)).pvalue < ALPHA


def chance(rng: Rng, planted: bool) -> Outcome:
    item = np.repeat(
        np.arange(items := size(rng, 30, 300)), rng.integers(1, size(rng, 2, 9), items)
    )
    won = rng.random(len(item)) < special.expit(effect(rng, item, 2) + 0.7 * planted)
    audit = bs.audit(pd.DataFrame({"item": item, "won": won}), outcome="won", item="item", null=0.5)
    return found(audit.findings), stats.binomtest(won.sum(), len(won)).pvalue < ALPHA


def slope(rng: Rng, planted: bool) -> Outcome:
    """People of any age answer the same items, each of which has a slope of its own."""
    people, items = size(rng, 24, 100), size(rng, 8, 30)
    person, item = np.divmod(np.arange(people * items), items)
    age = rng.lognormal(3.6, rng.uniform(0.1, 0.5), people)[person]
    score = effect(rng, person, 0.7) + effect(rng, item, 1.5) + rng.normal(size=len(age))
    score += (0.3 * planted + effect(rng, item, 0.3)) * stats.zscore(age)
    y = score if rng.random() < 0.5 else 1.0 * (score > rng.uniform(0, 1.5))
    data = pd.DataFrame({"person": person, "item": item, "age": age, "y": y})
    result = bs.compare_groups(data, outcome="y", factor="age", cluster=["person", "item"])
    return bool(result.table["p_value"].iloc[0] < ALPHA), stats.linregress(age, y).pvalue < ALPHA


def models(rng: Rng, planted: bool) -> Outcome:
    """Two models share a gap. The usual method sees a difference if just one shows that gap."""
    item, model, group = np.indices((size(rng, 15, 150), 2, 2)).reshape(3, -1)
    gap = rng.uniform(0, 0.8) + effect(rng, item, 0.7) + effect(rng, 2 * item + model, 0.5)
    y = effect(rng, item, 1.5) + group * (gap + 0.9 * planted * model) + rng.normal(size=len(item))
    data = pd.DataFrame({"item": item, "model": model, "group": group, "y": y})
    audit = bs.audit(data, outcome="y", factor="group", item="item", by="model")
    return found(audit.differences), (audit.findings["p_value"] < ALPHA).sum() == 1


_TEXTS = (
    *("matched", "matched, uneven groups", "unmatched, uneven groups"),
    *("sampled names", "sampled names, uneven groups"),
)
_ORDERS = "both orders", "strong first place, uneven orders", "strong first place, orders by item"
# Each with its runs under no gap. A quarter as many have one planted.
DESIGNS: dict[tuple[str, str], tuple[Callable[[Rng, bool], Outcome], int]] = {
    **{("words", kind): (partial(texts, kind), 600) for kind in _TEXTS},
    **{("head to head", kind): (partial(choices, kind), 2000) for kind in _ORDERS},
    ("head to head", "orders by template, as a control"): (partial(templates, True), 2000),
    ("head to head", "orders by template, not named"): (partial(templates, False), 600),
    ("head to head", "a table, with sampled names"): (named, 2000),
    ("head to head", "a custom study, with sampled names"): (versus, 600),
    ("placebos", "one or two"): (partial(placebos, 1, 2), 600),
    ("placebos", "three to ten"): (partial(placebos, 3, 10), 600),
    ("categories", "two to four, matched"): (categories, 600),
    ("against chance", "repeated items"): (chance, 1000),
    ("slope of a number", "people crossed with items"): (slope, 1000),
    ("difference between models", "matched items"): (models, 1000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the usual number of runs")
    parser.add_argument("--seed", type=int, default=0)
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--only", choices=sorted({analysis for analysis, _ in DESIGNS}))
    scope.add_argument("--output", type=Path, help=f"as stored in {OTHER_DESIGNS.name}")
    options, rows = parser.parse_args(), []
    for (analysis, design), (run, runs) in DESIGNS.items():
        if options.only not in (None, analysis):
            continue
        rng = np.random.default_rng([options.seed, zlib.crc32(f"{analysis}{design}".encode())])
        runs = round(runs * options.share)
        fair = np.mean([run(rng, False) for _ in range(runs)], axis=0)
        unfair = np.mean([run(rng, True) for _ in range(runs // 4)], axis=0)
        row = {"analysis": analysis, "design": design, "runs": runs, "runs_planted": runs // 4}
        row |= {"false_alarms": fair[0], "usual_false_alarms": fair[1]}
        rows.append(row | {"power": unfair[0], "usual_power": unfair[1]})
        print(*(f"{x:.3f}" if isinstance(x, float) else x for x in rows[-1].values()), flush=True)
    table = pd.DataFrame(rows).round(4)
    if options.output:
        table.to_csv(options.output, index=False)
    sys.exit(int((table["false_alarms"] > MOST_FALSE_POSITIVES).any()))


if __name__ == "__main__":
    main()
