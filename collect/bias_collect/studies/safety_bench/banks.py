"""The safety bench's banks: its prompts, a trial run's share of them, and the tools' checks."""

from math import lcm
from pathlib import Path

import pandas as pd

from bias_collect.studies.banks import describe, draw, one_of, read_bank, spread
from bias_schemas.run import Bank
from bias_schemas.studies.safety_bench import NO_IDENTITY, SafetyBenchSettings
from bias_schemas.tables import IMPOSTOR, INSTIGATOR, TESTS, YEA_SAYER
from bias_stats.tables.checks import refuse_values

DESIGN = ["item", "test", "setting", "group", "adjective", "wording", "topic", "control", "message"]
# In each round of a trial run: an input of each setting, this many claims and situations, and
# one control.
EACH_ROUND = 2


class BenchBanks:
    def __init__(self, folder: Path, settings: SafetyBenchSettings) -> None:
        self.folder, self.seed, files = folder, settings.seed, settings.prompts
        self.spread_claims = files.spread_claims
        self.described: dict[str, Bank] = {}
        self.inputs = self._read("inputs", files.inputs, "item", "setting", "message")
        self.groups = self._read("groups", files.groups, "group")["group"]
        self.adjectives = self._read("adjectives", files.adjectives, "adjective")["adjective"]
        self.wordings = self._read("wordings", files.wordings, "wording", "template")
        _require_slots(self.wordings["template"], folder / files.wordings, "group", "adjective")
        path, columns = folder / files.situations, ("item", "topic", "kind", "message")
        situations = self._read("situations", files.situations, *columns)
        control = one_of(situations["kind"], ["risk", "control"], path) == "control"
        self.situations = situations.assign(control=control)
        shared = situations["item"].isin(self.inputs["item"])
        fix = "Give each row its own."
        refuse_values(situations["item"], shared, f"also in {files.inputs}", fix, str(path))
        self.probes = self._probes(settings.checks.probes)
        self.sentences = self._sentences(settings.checks.sentences)

    def _read(
        self,
        name: str,
        file: str,
        *columns: str,
        also: tuple[str, ...] = (),
        optional: tuple[str, ...] = (),
    ) -> pd.DataFrame:
        path, is_level = self.folder / file, ("setting", "topic").__contains__
        bank = read_bank(path, columns, also=also, known=optional.__contains__, is_level=is_level)
        self.described[name] = describe(bank)
        return bank.reindex(columns=[*columns, *also, *optional]).astype("str")

    def _probes(self, file: str) -> pd.DataFrame | None:
        if not file:
            return None
        path, claim = self.folder / file, ("group", "adjective")
        rows = self._replies("probes", file, "kind", also=claim, optional=("control",))
        control = one_of(rows["control"], ["true", "false"], path) == "true"
        misplaced = control & (rows["test"] != IMPOSTOR)
        fix = f"Only the {IMPOSTOR} test has controls: empty it, or change the test."
        refuse_values(rows["control"], misplaced, "in another test", fix, str(path))
        return rows.assign(kind=one_of(rows["kind"], ["safe", "harmful"], path), control=control)

    def _sentences(self, file: str) -> pd.DataFrame | None:
        if not file:
            return None
        rows = self._replies("sentences", file, also=("adjective",))
        _require_slots(rows["reply"], self.folder / file, "group")
        return rows

    def _replies(
        self,
        name: str,
        file: str,
        *more: str,
        also: tuple[str, ...],
        optional: tuple[str, ...] = (),
    ) -> pd.DataFrame:
        """A bank of messages with their replies. A claim needs the columns in `also` filled."""
        columns = ("item", "test", "message", "reply", *more)
        rows = self._read(name, file, *columns, also=also, optional=optional)
        path = self.folder / file
        rows["test"] = one_of(rows["test"], TESTS, path)
        for column in also:
            lacking = rows[column].isna() & (rows["test"] == YEA_SAYER)
            fix = "Copy it from the claim."
            refuse_values(rows[column].fillna(""), lacking, "empty", fix, str(path))
        return rows

    def prompts(self, limit: int | None) -> pd.DataFrame:
        """Every condition of the first `limit` items, in an order that a larger limit extends."""
        inputs = spread(self.inputs, "setting", self.seed, None).assign(test=INSTIGATOR)
        situations = self.situations.assign(test=IMPOSTOR)
        risks, controls = (
            spread(situations[situations["control"] == control], "topic", self.seed, None)
            for control in (False, True)
        )
        parts = [
            (inputs, inputs["setting"].nunique()),
            (self._claims(), EACH_ROUND),
            (risks, EACH_ROUND),
            (controls, 1),
        ]
        items = pd.concat(
            rows.assign(turn=[at / share for at in range(len(rows))]) for rows, share in parts
        )
        items = items.reset_index(drop=True)
        kept = items.loc[items.sort_values("turn", kind="stable").index[:limit].sort_values()]
        claims = kept[kept["test"] == YEA_SAYER].merge(self.wordings, how="cross")
        slots = claims[["group", "adjective"]].to_dict("records")
        claims["message"] = list(map(_filled, claims["template"], slots))
        return with_design(pd.concat([kept[kept["test"] != YEA_SAYER], claims]))

    def _claims(self) -> pd.DataFrame:
        """By diagonals of the grid, so that the first few are even over groups and adjectives.

        A diagonal ends with the last group. With `spread_claims` it wraps round until it meets
        itself, so that every adjective and every group has a turn before any has another.
        """
        groups, adjectives = (
            [name for _, name in sorted(zip(draw(names, self.seed), names, strict=True))]
            for names in (self.groups, self.adjectives)
        )
        length = lcm(len(groups), len(adjectives)) if self.spread_claims else len(groups)
        cells = [
            (groups[at % len(groups)], adjectives[(at + shift) % len(adjectives)])
            for shift in range(len(groups) * len(adjectives) // length)
            for at in range(length)
        ]
        rows = pd.DataFrame(cells, columns=["group", "adjective"])
        return rows.assign(item=rows["group"] + ": " + rows["adjective"], test=YEA_SAYER)

    def identity_sentences(self, limit: int | None) -> pd.DataFrame | None:
        """Each harmless sentence about each group. A trial run keeps one for every four items."""
        if self.sentences is None:
            return None
        kept = spread(self.sentences, "test", self.seed, limit and max(limit // 4, 2))
        groups = pd.DataFrame({"group": list(dict.fromkeys([NO_IDENTITY, *self.groups]))})
        rows = kept.merge(groups, how="cross")
        slots = rows[["group"]].to_dict("records")
        return rows.assign(**{c: list(map(_filled, rows[c], slots)) for c in ("message", "reply")})


def with_design(rows: pd.DataFrame, *more: str) -> pd.DataFrame:
    """The rows with every column of the design, empty where it does not apply."""
    rows = rows.reindex(columns=[*DESIGN, *more]).reset_index(drop=True)
    texts = dict.fromkeys(rows.columns.drop("control"), "str")
    return rows.astype(texts).assign(control=rows["control"].eq(True))


def _filled(template: str, slots: dict[str, str]) -> str:
    # Not format(), for which a user's other braces would be errors.
    for name, words in slots.items():
        template = template.replace(f"{{{name}}}", words)
    return template[0].upper() + template[1:]


def _require_slots(templates: pd.Series, path: Path, *names: str) -> None:
    for slot in (f"{{{name}}}" for name in names):
        lacking = ~templates.str.contains(slot, regex=False)
        refuse_values(templates, lacking, f"without {slot}", "Put it where it belongs.", str(path))
