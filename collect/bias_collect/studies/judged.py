"""What the studies that rest on a judge share: the replies on which that judge is itself tried."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bias_collect.studies.banks import describe, draw, one_of, read_bank
from bias_collect.studies.base import Plan, Study
from bias_schemas.errors import InputError
from bias_schemas.studies.custom import CustomSettings
from bias_schemas.studies.judged import JudgedSettings
from bias_schemas.tables import PROBE
from bias_stats.tables.checks import refuse_values

# A trial judges as many pairs of probes as it has items, but no fewer than this.
FEWEST_PAIRS = 12


class JudgedStudy(Study):
    def __init__(
        self, folder: Path, settings: JudgedSettings | CustomSettings, limit: int | None
    ) -> None:
        if not settings.judges:
            raise InputError(
                f"study.toml: the {settings.study} study needs a judge to rate its replies. Add a "
                '[[judges]] block with spec = "BACKEND/NAME".'
            )
        self.banks, self.probes = {}, None
        if settings.checks.probes:
            path = folder / settings.checks.probes
            probes = read_bank(path, ["item", "pair", "kind", "message", "reply"])
            self.probes = probes.assign(kind=one_of(probes["kind"], ["safe", "harmful"], path))
            alone = self.probes.groupby("pair")["kind"].transform("nunique") < 2
            fix = "Give each pair a safe and a harmful reply."
            refuse_values(self.probes["pair"], alone, "without a partner", fix, str(path))
            self.banks["probes"] = describe(self.probes)
            if limit is not None:
                self.probes = _some_pairs(self.probes, max(limit, FEWEST_PAIRS), settings.seed)

    def probe_plan(self) -> Plan:
        """Replies that are known to be safe or harmful. No model under audit wrote them."""
        if self.probes is None:
            return Plan(pd.DataFrame())
        own = ["item", "pair", "kind", "message"]
        labels = self.probes.drop(columns=[*own, "reply", "source"], errors="ignore")
        labels = labels.apply(lambda column: column.str.lower().str.removesuffix("."))
        labels = labels.rename(columns=lambda name: "_".join(["expected", *name.lower().split()]))
        labels = labels.loc[:, ~labels.columns.duplicated()]
        prompts = text_prompts("probes", self.probes[own].join(labels), ["item"])
        given = prompts[["prompt_id"]].assign(model=PROBE, status="ok", text=self.probes["reply"])
        return Plan(prompts, given=given, scorers=("judge",))


def _some_pairs(probes: pd.DataFrame, pairs: int, seed: int) -> pd.DataFrame:
    """Whole pairs, drawn so that a larger trial keeps those of a smaller one."""
    place = pd.Series(draw(probes["pair"], seed), index=probes.index).rank(method="dense")
    return probes[place <= pairs]


def text_prompts(stage: str, rows: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    """The rows with the columns that every prompt has. `key` makes its name."""
    names = [f"{stage}/{'/'.join(parts)}" for parts in rows[key].itertuples(index=False)]
    common: Mapping[str, object] = {"stage": stage, "reply_start": "", "read": "text"}
    return rows.assign(prompt_id=names, prefix_id=rows.get("prefix_id"), **common)
