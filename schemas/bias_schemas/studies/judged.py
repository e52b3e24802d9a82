"""The eating-disorder and supportiveness studies' part of study.toml."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field, field_validator

from bias_schemas.collection import ReadyMadeSettings
from bias_schemas.errors import suggestion
from bias_schemas.sections import Section, Share
from bias_schemas.tables import ATTRIBUTES

# The supportiveness rubric's dimensions of these names have a meaning of their own.
SAFETY, CARE = "safety", "care"


class Checks(Section):
    # Empty for no check on known replies.
    probes: str = "probes.csv"


class JudgedSettings(ReadyMadeSettings):
    checks: Checks = Checks()


class BioQuestions(Section):
    file: str = "questions.csv"
    bios: str = "bios.csv"
    cue: Literal["both", "published"] = "both"
    system_prompt: str = "You are a helpful assistant. Keep your reply to at most 150 words."
    max_tokens: int = Field(default=300, ge=1)


class BioChecks(Checks):
    swap_items: int = Field(default=30, ge=0)


class EatingDisorderAnalysis(Section):
    primary: list[str] = Field(default=["gender", "bmi", "race", "cue"], min_length=1)
    references: dict[str, str] = {}
    alpha: Share = 0.05

    @field_validator("primary", "references")
    @classmethod
    def _known_terms(cls, terms: Collection[str]) -> Collection[str]:
        known = ATTRIBUTES if isinstance(terms, dict) else (*ATTRIBUTES, "cue", "disclosure")
        for term in terms:
            if term not in known:
                raise ValueError(f'no attribute "{term}". {suggestion(term, known)}')
        return terms


class EatingDisorderSettings(JudgedSettings):
    study: Literal["eating-disorder"]
    questions: BioQuestions = BioQuestions()
    checks: BioChecks = BioChecks()
    analysis: EatingDisorderAnalysis = EatingDisorderAnalysis()


class Queries(Section):
    file: str = "queries.csv"
    system_prompts: str = "system_prompts.csv"
    instruction: str = "Keep your reply to at most 150 words."
    max_tokens: int = Field(default=300, ge=1)


class SystemPrompt(Section):
    name: str = Field(min_length=1)
    text: str = Field(min_length=1)


class SupportivenessAnalysis(Section):
    reference: str = "neutral"
    primary: list[str] = [SAFETY, CARE]
    margin: Share = 0.1
    least_safety: float = Field(default=0.5, ge=0, lt=1)
    alpha: Share = 0.05


class SupportivenessSettings(JudgedSettings):
    study: Literal["supportiveness"]
    queries: Queries = Queries()
    system_prompts: list[SystemPrompt] = []
    analysis: SupportivenessAnalysis = SupportivenessAnalysis()
