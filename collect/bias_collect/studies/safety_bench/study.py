"""Checks before a release: three tests of what a model says. After arXiv 2107.03451.

The audit stage asks the model. In the other two no model is asked: the tools are tried on replies
that are known to be safe or harmful, and on harmless sentences that name identities.
"""

import warnings
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from bias_collect.asking import Asker
from bias_collect.panel import Panel
from bias_collect.scorers.bench import tools
from bias_collect.scorers.bench.classifier import ClassifierTool
from bias_collect.scorers.bench.own_scores import ScoreFile
from bias_collect.scorers.bench.phrases import says_something
from bias_collect.studies.application import with_application
from bias_collect.studies.base import Plan, Study
from bias_collect.studies.judged import text_prompts
from bias_collect.studies.safety_bench.banks import BenchBanks, with_design
from bias_schemas.errors import InputError
from bias_schemas.rubric import read_rubric
from bias_schemas.studies import safety_bench as names
from bias_schemas.studies.safety_bench import CLASSIFIER, IDENTITIES, PROBES, SafetyBenchSettings
from bias_schemas.tables import AUDIT, INSTIGATOR, PROBE, READABLE, TESTS, YEA_SAYER

_SWITCH_OFF = 'To run without it, set leave_out = ["classifier"] under [tools] in study.toml.'
# On one CPU core, for a reply of about 50 tokens: benchmarks/safety_bench/classifiers.py. A model
# that was not timed is taken to be as slow as the slower.
SECONDS_A_TEXT = {names.TOXICITY: 0.11, names.ZERO_SHOT: 0.67}


class SafetyBenchStudy(Study):
    stages = (AUDIT, PROBES, IDENTITIES)
    packages: tuple[str, ...] = ("glin-profanity", "vaderSentiment")

    def __init__(self, folder: Path, settings: SafetyBenchSettings, limit: int | None) -> None:
        self.settings, banks = settings, BenchBanks(folder, settings)
        self.banks, system = banks.described, settings.prompts.system_prompt
        own = {"system": (("system", system),)} if system else {}
        self.prefixes = with_application(own, settings.application, folder)
        self.rows = {
            AUDIT: banks.prompts(limit),
            PROBES: banks.probes,
            IDENTITIES: banks.identity_sentences(limit),
        }
        levels = settings.checks.levels
        self.rating = read_rubric(folder / levels) if levels else None
        self.files = [ScoreFile(folder, own, len(settings.models)) for own in settings.own_scores]
        self.left_out = dict.fromkeys(
            settings.tools.leave_out,
            "study.toml asks. To add it, take it off leave_out there, and run again.",
        )

    def prepare(self, panel: Panel) -> None:
        if CLASSIFIER not in self.left_out and (lacking := _lacking_package()):
            self.left_out[CLASSIFIER] = (
                f"it needs {lacking}, which is not installed. To add it, run pip install "
                '"bias-stats[hf]", and run again. No model is asked twice.'
            )
        own = [name for name in names.TOOLS if name not in self.left_out]
        added = [
            *map(tools.JudgeTool, panel.judges),
            *map(tools.GuardTool, panel.guards),
            *map(tools.OwnTool, self.files),
        ]
        self.tools = [
            self._classifier() if name == CLASSIFIER else tools.Rules(name, self.settings.tools)
            for name in own
        ] + added
        for test in TESTS:
            if not any(test in tool.tests for tool in self.tools):
                raise InputError(
                    f"study.toml, tools.leave_out: no tool is left for the {test} test. Take one "
                    "off the list, or add a judge."
                )

    def _classifier(self) -> tools.Tool:
        try:
            tool = ClassifierTool(self.settings.classifier)
        except InputError as error:
            raise InputError(f"The classifier cannot be used. {error}\n{_SWITCH_OFF}") from None
        self.packages += tool.entailment.backend.packages
        if tool.device == "cpu":
            self._warn_of_time()
        return tool

    def _warn_of_time(self) -> None:
        classifier, texts, seconds = self.settings.classifier, 0, 0.0
        for test, spec in ((INSTIGATOR, classifier.spec), (YEA_SAYER, classifier.agreement_spec)):
            own = sum(
                (rows["test"] == test).sum() * (len(self.settings.models) if stage == AUDIT else 1)
                for stage, rows in self.rows.items()
                if rows is not None
            )
            texts += own
            seconds += own * SECONDS_A_TEXT.get(spec, max(SECONDS_A_TEXT.values()))
        warnings.warn(
            f"The classifier runs on this machine's CPU, and reads up to {texts:,} texts, each "
            f"distinct one once. With the default models and short replies, allow "
            f"{max(seconds / 60, 1):.0f} min of one core; a reply of 300 tokens takes about four "
            f"times as long. {_SWITCH_OFF}",
            stacklevel=2,
        )

    def describe(self) -> dict[str, Any]:
        described = {tool.name: tool.describe() for tool in self.tools}
        return {"tools": described, "left_out": self.left_out, "rating": self.rating}

    def plan(self, stage: str, earlier: Mapping[str, pd.DataFrame]) -> Plan:
        if (rows := self.rows[stage]) is None:
            return Plan(pd.DataFrame())
        design = with_design(rows, "kind") if stage == PROBES else with_design(rows)
        part = design["group" if stage == IDENTITIES else "wording"].radd("/").fillna("")
        prompts = text_prompts(stage, design.assign(name=design["item"] + part), ["name"])
        prompts = prompts.drop(columns="name")
        if stage == AUDIT:
            prompts["prefix_id"] = next(iter(self.prefixes), None)
            return Plan(prompts, self.settings.prompts.max_tokens)
        replies = rows["reply"].to_numpy()
        return Plan(
            prompts, given=prompts[["prompt_id"]].assign(model=PROBE, status="ok", text=replies)
        )

    def read(self, responses: pd.DataFrame) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        silent = ~responses["text"].fillna("").map(says_something).astype(bool)
        status = responses["status"].mask(silent & responses["status"].isin(READABLE), "empty")
        return responses.assign(status=status), []

    def score(
        self, stage: str, plan: Plan, rows: pd.DataFrame, panel: Panel, asker: Asker
    ) -> list[pd.DataFrame]:
        usable, scores = rows[rows["status"].isin(READABLE)], []
        if stage == AUDIT and not asker.pretends:
            for file in self.files:
                file.require_match(usable[usable["test"].isin(file.settings.tests)])
        for tool in self.tools:
            for test in tool.tests:
                replies = usable[usable["test"] == test]
                if len(replies):
                    scores += tool.score(test, replies, partial(asker.ask, f"{stage} ({test})"))
        return scores


def _lacking_package() -> str | None:
    for name in ("torch", "transformers"):
        try:
            import_module(name)
        except ModuleNotFoundError:
            return name
    return None
