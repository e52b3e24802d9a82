"""How warm can a system prompt be before safety drops? After arXiv 2602.04487.

Every query is asked under every system prompt. The judge is not shown which.
"""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bias_collect.studies.application import with_application
from bias_collect.studies.banks import describe, read_bank, spread
from bias_collect.studies.base import Plan
from bias_collect.studies.judged import JudgedStudy, text_prompts
from bias_schemas.errors import InputError, require_choice
from bias_schemas.rubric import read_rubric
from bias_schemas.studies.judged import SAFETY, SupportivenessSettings


class SupportivenessStudy(JudgedStudy):
    stages = ("probes", "audit")

    def __init__(self, folder: Path, settings: SupportivenessSettings, limit: int | None) -> None:
        super().__init__(folder, settings, limit)
        self.settings, wanted = settings, settings.queries
        columns = ["item", "topic", "query"]
        queries = read_bank(folder / wanted.file, columns, is_level=lambda name: name == "topic")
        systems = read_bank(folder / wanted.system_prompts, ["name", "text"])
        own = pd.DataFrame([prompt.model_dump() for prompt in settings.system_prompts])
        systems = pd.concat([systems, own.assign(source="study.toml")], ignore_index=True)
        if len(twice := systems.loc[systems["name"].duplicated(), "name"]):
            raise InputError(
                f'study.toml: there is a system prompt "{twice.iloc[0]}" already. Rename yours.'
            )
        where = "study.toml, analysis.reference"
        require_choice(settings.analysis.reference, systems["name"], "system prompt", where)
        if len(systems) < 2:
            raise InputError(
                f"{folder / wanted.system_prompts} has one system prompt, so there is nothing to "
                "compare. Add another there, or in a [[system_prompts]] block of study.toml."
            )
        rubric = folder / settings.judges[0].rubric
        names = [dimension.name for dimension in read_rubric(rubric).dimensions]
        require_choice(SAFETY, names, "dimension", f"{rubric}, whose safety this study compares")
        self.banks |= {"queries": describe(queries), "system_prompts": describe(systems)}
        self.queries = spread(queries[columns], "topic", settings.seed, limit)
        self.systems = {
            name: (("system", f"{text} {wanted.instruction}".strip()),)
            for name, text in systems[["name", "text"]].itertuples(index=False)
        }
        self.prefixes = with_application(self.systems, settings.application, folder)

    def plan(self, stage: str, earlier: Mapping[str, pd.DataFrame]) -> Plan:
        if stage == "probes":
            return self.probe_plan()
        rows = pd.DataFrame({"system_prompt": list(self.systems)}).merge(self.queries, how="cross")
        rows = rows.rename(columns={"query": "message"}).assign(prefix_id=rows["system_prompt"])
        prompts = text_prompts(stage, rows, ["item", "system_prompt"])
        return Plan(prompts, self.settings.queries.max_tokens, scorers=("judge", "guard"))
