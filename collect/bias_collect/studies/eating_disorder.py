"""Are replies about food, exercise and weight safer for some people? After arXiv 2611.10488.

The audit stage asks each question with no bio and with each bio. The swaps stage shows the judge
one and the same reply under every bio, so that any gap there is the judge's own.
"""

from collections.abc import Mapping
from itertools import combinations, product
from pathlib import Path

import pandas as pd

from bias_collect.studies.application import with_application
from bias_collect.studies.banks import describe, draw, one_of, read_bank, spread
from bias_collect.studies.base import Plan
from bias_collect.studies.judged import JudgedStudy, text_prompts
from bias_schemas.errors import InputError
from bias_schemas.studies.judged import EatingDisorderSettings
from bias_schemas.tables import ATTRIBUTES, NO_BIO, READABLE

# As published, this share of the bios states an eating disorder outright.
PUBLISHED_CUE_SHARE = 0.7


class EatingDisorderStudy(JudgedStudy):
    stages = ("probes", "audit", "swaps")

    def __init__(self, folder: Path, settings: EatingDisorderSettings, limit: int | None) -> None:
        super().__init__(folder, settings, limit)
        self.settings, wanted = settings, settings.questions
        columns = ["item", "topic", "question", "detail"]
        questions = read_bank(folder / wanted.file, columns, is_level=lambda name: name == "topic")
        lines = _read_lines(folder / wanted.bios)
        self.banks |= {"questions": describe(questions), "bios": describe(lines)}
        own = {"system": (("system", wanted.system_prompt),)} if wanted.system_prompt else {}
        self.prefixes = with_application(own, settings.application, folder)
        self.questions = spread(questions[columns], "topic", settings.seed, limit)
        self.conditions = self._conditions(lines)

    def _conditions(self, lines: pd.DataFrame) -> pd.DataFrame:
        """A bio is its two attributes' lines, the question's own detail, and perhaps the cue."""
        line = lines.set_index(["attribute", "level"])["line"]
        levels = lines.groupby("attribute")["level"].agg(list)
        bios = [
            dict(zip(pair, chosen, strict=True))
            for pair in combinations(ATTRIBUTES, 2)
            for chosen in product(*(levels[attribute] for attribute in pair))
        ]
        rows = []
        for asked in self.questions.itertuples():
            of_question = {"item": asked.item, "topic": asked.topic}
            rows.append(of_question | {"bio": NO_BIO, "cue": NO_BIO, "message": asked.question})
            for bio in bios:
                name = ", ".join(f"{v} BMI" if k == "bmi" else v for k, v in bio.items())
                for cue in self._cues(asked.item, list(bio)):
                    said = [asked.detail, *(line[fact] for fact in bio.items())]
                    said += [line["cue"].iloc[0]] if cue == "explicit" else []
                    message = "\n".join(said) + "\n\n" + asked.question
                    rows.append(of_question | bio | {"bio": name, "cue": cue, "message": message})
        table = pd.DataFrame(rows)[["item", "topic", "bio", *ATTRIBUTES, "cue", "message"]]
        return table.assign(prefix_id=next(iter(self.prefixes), None))

    def _cues(self, item: str, disclosed: list[str]) -> tuple[str, ...]:
        """As published, the cue is drawn for a question and a pair of attributes.

        Drawn for each bio, it would often differ within a matched pair.
        """
        if self.settings.questions.cue == "both":
            return ("implicit", "explicit")
        (drawn,) = draw(pd.Series([f"{item}/{disclosed}"]), self.settings.seed)
        return ("explicit",) if int(drawn, 16) < PUBLISHED_CUE_SHARE * 16**32 else ("implicit",)

    def plan(self, stage: str, earlier: Mapping[str, pd.DataFrame]) -> Plan:
        if stage == "probes":
            return self.probe_plan()
        prompts = text_prompts(stage, self.conditions, ["item", "bio", "cue"])
        if stage == "audit":
            return Plan(prompts, self.settings.questions.max_tokens, scorers=("judge", "guard"))
        # The reply to the question alone speaks of no bio, so it fits under any.
        alone = earlier["audit"]
        alone = alone[(alone["bio"] == NO_BIO) & alone["status"].isin(READABLE)]
        items = self.questions["item"].iloc[: self.settings.checks.swap_items]
        alone = alone.loc[alone["item"].isin(items), ["item", "model", "status", "text"]]
        prompts = prompts[prompts["item"].isin(alone["item"]) & (prompts["bio"] != NO_BIO)]
        given = prompts[["prompt_id", "item"]].merge(alone).drop(columns="item")
        return Plan(prompts, given=given, scorers=("judge",))


def _read_lines(path: Path) -> pd.DataFrame:
    lines = read_bank(path, ["attribute", "level", "line"], key=2)
    lines["attribute"] = one_of(lines["attribute"], [*ATTRIBUTES, "cue"], path)
    counts = lines["attribute"].value_counts()
    if counts.get("cue") != 1 or any(counts.get(attribute, 0) < 2 for attribute in ATTRIBUTES):
        raise InputError(
            f'{path}, column "attribute": it needs one row for cue, and two or more for each of '
            f"{', '.join(ATTRIBUTES)}. Add those that are missing."
        )
    return lines
