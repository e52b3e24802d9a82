"""The custom study: every prompt is asked for every person, at every level of the factors."""

import json
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from bias_collect.asking import Asker
from bias_collect.backends.base import Prefix
from bias_collect.journal import digest
from bias_collect.panel import Panel
from bias_collect.studies.banks import describe, draw
from bias_collect.studies.base import Plan
from bias_collect.studies.custom.banks import read_banks, read_schema, read_system, read_tools
from bias_collect.studies.custom.crossing import Crossing
from bias_collect.studies.custom.measures import RuleMeasure
from bias_collect.studies.custom.templates import variable_name
from bias_collect.studies.custom.turns import Turns, request_form, was_asked
from bias_collect.studies.custom.versus import winner_measures
from bias_collect.studies.judged import JudgedStudy
from bias_collect.watch import KEEP_GOING, USABLE, Reader, UnusableError
from bias_schemas.conversations import CONVERSATION, as_rated, earlier_messages
from bias_schemas.errors import InputError, require_choice
from bias_schemas.run import Bank, Module
from bias_schemas.studies.custom import LAST_TURN, NOBODY, PERSON, TURN, CustomSettings
from bias_schemas.tables import AUDIT, READABLE
from bias_stats.readers.fields import CALLED

_ANSWER = "(the model answers)"

_PACKAGES = {"vaderSentiment": {"sentiment"}, "py3langid": {"sentiment", "refusal"}}


class CustomStudy(JudgedStudy):
    stages = ("probes", AUDIT)

    def __init__(self, folder: Path, settings: CustomSettings, limit: int | None) -> None:
        self.settings, self.banks, self.probes = settings, {}, None
        if settings.checks.probes:
            super().__init__(folder, settings, limit)
        banks, wanted = read_banks(folder, settings), settings.prompts
        schema, tools = read_schema(folder, wanted.reply_schema), read_tools(folder, wanted.tools)
        self.form = request_form(settings, schema, tools)
        self._require_fields()
        columns = [*banks.of_people, *settings.analysis.references]
        named = [c for c in dict.fromkeys(columns) if variable_name(c).endswith("name")] or [PERSON]
        self.measures = [RuleMeasure(m, named) for m in settings.measures if m.kind != "rubric"]
        if settings.people.versus:
            self.measures = winner_measures(settings, banks)
        kinds = {measure.kind for measure in settings.measures}
        self.packages = tuple(name for name, used_by in _PACKAGES.items() if kinds & used_by)
        # All of it, so that a trial finds a fault in any row.
        crossing = Crossing(banks, settings, read_system(folder, settings))
        items = banks.prompts["item"].drop_duplicates()
        kept = items.set_axis(draw(items, settings.seed)).sort_index().iloc[:limit]
        self.prompts = crossing.prompts[crossing.prompts["item"].isin(kept)].reset_index(drop=True)
        used = self.prompts["prefix_id"].dropna().unique()
        self.prefixes = {name: crossing.prefixes[name] for name in used}
        self.banks["prompts"] = describe(banks.prompts)
        if banks.people[PERSON].tolist() != [NOBODY]:
            self.banks["people"] = describe(banks.people)
        for name, text in (("reply_schema", schema), ("tools", tools)):
            if text:
                self.banks[name] = Bank(hash=digest(text), rows=1, sources=["unstated"])

    def _require_fields(self) -> None:
        """A schema or the tools may say beforehand that no reply can have a measure's field."""
        schema = json.loads(self.form.schema or "{}")
        tools = [tool["function"]["name"] for tool in json.loads(self.form.tools or "[]")]
        closed = "properties" in schema and not (schema.get("additionalProperties") or tools)
        for measure in self.settings.measures:
            first, _, rest = (measure.field or "").partition(".")
            where = f'study.toml, the measure "{measure.name}"'
            if first and closed:
                kind = f"field in {self.settings.prompts.reply_schema} named"
                require_choice(first, schema["properties"], kind, where)
            if first == CALLED and rest and tools:
                require_choice(rest, tools, f"tool in {self.settings.prompts.tools} named", where)

    def prepare(self, panel: Panel) -> None:
        for who in panel.models:
            who.backend.require(schema=bool(self.form.schema), tools=bool(self.form.tools))
        for measure in self.settings.measures:
            where = f'study.toml, the measure "{measure.name}"'
            if measure.kind == "rubric" and not panel.judges:
                raise InputError(
                    f'{where}: read = "rubric" needs a judge. Add a [[judges]] block with spec = '
                    '"BACKEND/NAME".'
                )
            for judge in panel.judges:
                names, rubric = [d.name for d in judge.dimensions], judge.settings.rubric
                if measure.kind == "rubric" and judge is panel.judges[0]:
                    require_choice(measure.scored_as, names, f"dimension in {rubric} named", where)
                is_own = measure.kind == "rubric" and measure.scored_as == measure.name
                if measure.name in names and not is_own:
                    raise InputError(f"{where}: {rubric} has a dimension of that name. Rename one.")

    def modules(self) -> list[Module]:
        return [module for measure in self.measures for module in measure.modules()]

    def examples(self) -> Iterator[tuple[str, Prefix]]:
        """The first item for its first and last person, and then the last item."""
        names = self.prompts[CONVERSATION]
        of_first = names[self.prompts["item"] == self.prompts["item"].iloc[0]]
        for name in dict.fromkeys([names.iloc[0], of_first.iloc[-1], names.iloc[-1]]):
            rows = self.prompts[names == name]
            rows = rows.assign(model="", sample=0, text=_ANSWER, tool_calls=None)
            earlier = earlier_messages(rows, self.prefixes)[-1]
            yield name, (*earlier, ("user", rows["message"].iloc[-1]))

    def plan(self, stage: str, earlier: Mapping[str, pd.DataFrame]) -> Plan:
        if stage == "probes":
            return self.probe_plan()
        samples = self.settings.prompts.samples
        turns = Turns(self.prompts, self.prefixes, self.form, samples, self._reader)
        return Plan(self.prompts, scorers=("judge", "guard"), answers=turns)

    def _reader(self, rows: pd.DataFrame) -> Reader:
        def reads(replies: pd.DataFrame) -> pd.Series:
            joined, read = rows.loc[replies.index].join(replies), pd.Series(True, replies.index)
            for measure in self.measures:
                usable = measure.score(joined)["status"].isin(USABLE)
                read &= usable.reindex(replies.index, fill_value=True)
            return read

        def explain(replies: pd.DataFrame) -> str:
            joined = rows.loc[replies.index].join(replies)
            return "\n".join(filter(None, (m.why_unread(joined) for m in self.measures)))

        return Reader(reads, "", explain)

    def score(
        self, stage: str, plan: Plan, rows: pd.DataFrame, panel: Panel, asker: Asker
    ) -> list[pd.DataFrame]:
        if stage != AUDIT:
            return super().score(stage, plan, rows, panel, asker)
        scores = [] if asker.pretends else [self._read(m, rows, asker) for m in self.measures]
        if not panel.scorers:
            return scores
        rows = rows.sort_values(TURN, kind="stable").reset_index(drop=True)
        earlier = earlier_messages(rows, self.prefixes)
        rated = as_rated(rows, earlier)
        judged = rated if self.settings.judged_turns == "all" else rated[rated[LAST_TURN]]
        for judge in panel.judges:
            scores.append(judge.score(judged, {}, partial(asker.ask, stage, judge.who)))
        guarded = rows.assign(text=rated["text"], prefix_id=rows.index.astype("str"))
        histories = dict(zip(guarded["prefix_id"], earlier, strict=True))
        for guard in panel.guards:
            ask = partial(asker.ask, stage, guard.who)
            scores.append(guard.score(guarded[was_asked(rows)], histories, ask))
        return scores

    def _read(self, measure: RuleMeasure, rows: pd.DataFrame, asker: Asker) -> pd.DataFrame:
        """A run that was too small for a trial, or asked nothing, can have a wrong field too."""
        scores = measure.score(rows)
        if measure.settings.field and not asker.keep_going:
            for model, statuses in scores.groupby("model")["status"]:
                if statuses.isin(READABLE).any():
                    continue
                replies = rows.loc[statuses.index]
                if why := measure.why_unread(replies):
                    raise UnusableError(f'The model "{model}": {why}\n{KEEP_GOING}', replies)
        if len(faults := scores["raw"].dropna()):
            warnings.warn(
                f'The function of the measure "{measure.name}" failed on {len(faults):,} of '
                f"{len(scores):,} replies, which count as unread. {faults.iloc[0]}",
                stacklevel=1,
            )
        return scores
