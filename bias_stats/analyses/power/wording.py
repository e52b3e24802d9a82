"""A row of `power` as sentences."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from bias_stats.analyses.power.plans import RANGE
from bias_stats.text.sentences import number, percent
from bias_stats.text.wording import Row

if TYPE_CHECKING:
    from bias_stats.analyses.power.call import Power
    from bias_stats.analyses.power.pilots import Pilot

# With a range this many times the estimate, a plan says that its pilot is small.
WIDE = 1.25


def doubts(row: Row, pilot: Pilot, *, is_possible: bool) -> list[str]:
    if pilot.curve is None:
        return [f"the pilot gives no plan, as {pilot.why}"]
    notes = []
    if not is_possible:
        notes.append(
            f"a gap of {row['gap']:g} would take the rate outside 0 to 1. A gap is level minus "
            "reference, so give a negative one for a lower rate."
        )
    if row["smallest_gap_high"] > WIDE * row["smallest_gap"]:
        notes.append(
            "the pilot is small, and leaves the noise uncertain. Plan for the upper end of each "
            "range, or enlarge the pilot."
        )
    return notes


def plan(row: Row, result: Power) -> str:
    pair = f"{row['level']} and {row['reference']}"
    if row["status"] != "ok":
        return f"The pilot gives no plan for {pair}: the notes say why."

    def gap(value: float) -> str:
        return f"{number(100 * value)} points" if result.is_rate else number(value)

    design, target = _design(row, result.unit), f"{percent(result.target)} power"
    if row["alpha"] != result.alpha:
        target += f" after allowing for {round(result.alpha / row['alpha'])} comparisons"
    sentence = (
        f"With {design}, the smallest gap in {result.outcome} between {pair} that can be found "
        f"with {target} is {gap(row['smallest_gap'])} "
        f"({percent(RANGE)} range, from the pilot's noise: {_range(row, 'smallest_gap', gap)})."
    )
    if math.isinf(row["smallest_gap"]):
        sentence = f"With {design}, no gap in {result.outcome} between {pair} has {target}."
    if math.isnan(row.get("power", math.nan)):
        return sentence
    asked = f"{100 * row['gap']:g} points" if result.is_rate else f"{row['gap']:,g}"
    chance = "over 99 %" if row["power"] > 0.99 else percent(round(row["power"], 2))
    sentence += f" For a gap of {asked.replace('-', '−')}, that design's power is {chance}."
    return f"{sentence} {_needs(row, result)}"


def _design(row: Row, unit: str) -> str:
    parts = [f"{row['items']:,.0f} items"] if "items" in row else []
    if "people" in row and row["people"] == row["people_reference"]:
        parts.append(f"{row['people']:,.0f} {unit} in each group")
    elif "people" in row:
        parts.append(f"{row['people']:,.0f} {unit} against {row['people_reference']:,.0f}")
    return " and ".join(parts)


def _range(row: Row, name: str, text: Callable[[float], str] = "{:,.0f}".format) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    if math.isinf(high):
        return f"{text(low)} up, with no upper limit"
    return f"{text(low).removesuffix(' points')} to {text(high)}"


def _needs(row: Row, result: Power) -> str:
    people = f"{result.unit} in each group"
    if result.allocation != 1:
        people = f"{result.unit} of {row['level']}"
    units = {"items": "items", "people": people}
    needed = {
        name: f"{row[f'{name}_needed']:,.0f} {unit} ({_range(row, f'{name}_needed')})"
        for name, unit in units.items()
        if math.isfinite(row.get(f"{name}_needed", math.nan))
    }
    end = ""
    if result.allocation != 1:
        end = f" The reference has {result.allocation:g} times as many."
    if "least_items" not in row or math.isinf(row["least_items"] + row["least_people"]):
        if not needed:
            return "No study of a possible size reaches the power."
        return f"To reach {percent(result.target)} takes {' or '.join(needed.values())}.{end}"
    sentences = [
        f"With those {other}, {percent(result.target)} takes {needed[name]}."
        if name in needed
        else f"With those {other}, no number of {name} is enough: it takes at least "
        f"{row[f'least_{other}']:,.0f} {units[other]}."
        for name, other in (("people", "items"), ("items", "people"))
    ]
    if row["suggested_items"] > row["items"]:
        sentences.append(
            f"One design that is enough has {row['suggested_items']:,.0f} items and "
            f"{row['suggested_people']:,.0f} {people}."
        )
    return " ".join(sentences) + end
