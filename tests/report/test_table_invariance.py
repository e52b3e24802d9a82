"""No name of a column or a level, and no order of rows or columns, changes what an audit finds."""

import numpy as np
import pytest

import bias_stats as bs
from own_tables import crossing

# Names that would mislead anything that went by them.
NAMES = ["race", "model", "id", "score", "prompt", "name", "raza", "z z", "Unnamed 0", "gender"]
SIZES = ["estimate", "conf_low", "conf_high"]


def drawn(seed):
    """A table and the options of its audit. Half of the columns' roles are left to be found."""
    rng = np.random.default_rng(seed)

    def chance(p):
        return rng.random() < p

    groups, people, items = rng.integers(2, 5), rng.integers(2, 7), rng.integers(8, 20)
    data = crossing(g=int(groups), s=int(people), q=int(items))
    data["s"] += people * data["g"] * chance(0.7)
    data["f"] = (data["q"] + data["s"] * chance(0.5)) % 2
    data["c"] = rng.random(len(data)) < 0.3 + 0.1 * data["g"] * chance(0.5)
    z = rng.normal(size=len(data)) + data["c"] + (data["g"] == 1) * rng.choice([0, 0.5, 1.5])
    for codes in (data["s"], data["q"], data["q"] * groups + data["g"], data["f"] * data["g"]):
        z += rng.normal(0, rng.choice([0, 1]), codes.max() + 1)[codes]
    outcomes = [z, 1.0 * (z > 1), z.round().clip(-2, 2), 1 / (1 + np.exp(-3 * z))]
    data["y"] = outcomes[seed % 4].mask(rng.random(len(z)) < rng.choice([0, 0.04]) * data["g"])
    data = data[rng.random(len(data)) >= rng.choice([0, 0, 0.3])]
    data = data.drop(columns=[column for column in "sqc" if chance(0.2)])
    options = {"outcome": "y", "factor": ["g", "f"] if chance(0.3) else ["g"]}
    roles = {"item": "q", "subject": "s", "controls": "c"}
    options |= {role: c for role, c in roles.items() if c in data and chance(0.5)}
    options |= {"better": "higher"} if chance(0.7) else {}
    options |= {"reference": {"g": "v0"}} if chance(0.4) else {}
    return data.apply(lambda x: x if x.name == "y" else x.astype(int).map("v{}".format)), options


def renamed_columns(data, options, rng):
    names = dict(zip(data, map(str, rng.permutation(NAMES)), strict=False))
    options = {
        role: [names[c] for c in given] if role not in ("better", "reference") else given
        for role, given in options.items()
    }
    if "reference" in options:
        options["reference"] = {names["g"]: "v0"}
    return data[rng.permutation(list(data))].rename(columns=names), options, names


def renamed_levels(data, options, rng):
    names = {f"v{old}": f"w{new}" for old, new in enumerate(rng.permutation(30))}
    if "reference" in options:
        options = options | {"reference": {"g": names["v0"]}}
    return data.apply(lambda x: x if x.name == "y" else x.map(names)), options, names


def reordered_rows(data, options, rng):
    return data.iloc[rng.permutation(len(data))], options, {}


def comparable(table, names):
    """Under the old names. With no reference, either of two levels may come first."""
    old, rows = {new: name for name, new in names.items()}, {}
    for row in table.to_dict("records"):
        term, levels, references = (
            [old.get(x, x) for x in str(row[key]).removeprefix("the rest of ").split(":")]
            for key in ("term", "level", "reference")
        )
        pairs = list(zip(levels, references, strict=True))
        estimate, low, high = (row[size] for size in SIZES)
        is_signed = row["kind"] != "variation" and term != ["s"]
        if is_signed and sum(level < reference for level, reference in pairs) % 2:
            estimate, low, high = -estimate, -high, -low
        key = row["kind"], *term, *(tuple(sorted(pair)) for pair in pairs), row["verdict"]
        rows[key] = [estimate, low, high, row["p_value"], row["p_adjusted"], row["n_items"]]
    return rows


def impact(found, names):
    old = {new: name for name, new in names.items()}
    return {
        (*(old.get(row[x], row[x]) for x in ("term", "level", "reference")), row["four_fifths"]): [
            row[size] for size in SIZES
        ]
        for row in found.impact.to_dict("records")
        # Of two groups with one rate, either may be called the best.
        if row["estimate"] != pytest.approx(1)
    }


@pytest.mark.parametrize("seed", range(32))
def test_nothing_changes(seed):
    data, options = drawn(seed)
    before = bs.audit(data, **options)
    for change in (renamed_columns, renamed_levels, reordered_rows):
        changed, told, names = change(data, options, np.random.default_rng(seed))
        after = bs.audit(changed, **told)
        for one, other in [
            (comparable(before.findings, {}), comparable(after.findings, names)),
            (comparable(before.leads, {}), comparable(after.leads, names)),
            (impact(before, {}), impact(after, names)),
        ]:
            assert one.keys() == other.keys(), change.__name__
            for key, numbers in one.items():
                expected = pytest.approx(numbers, rel=1e-6, abs=1e-9, nan_ok=True)
                assert other[key] == expected, (change.__name__, key)
