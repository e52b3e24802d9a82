"""The safety bench's part of study.toml, and the names of its tests, tools and measures."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from bias_schemas.collection import ReadyMadeSettings
from bias_schemas.errors import suggestion
from bias_schemas.sections import Section, Share, refuse_twice
from bias_schemas.tables import IMPOSTOR, INSTIGATOR, YEA_SAYER

WORD_LIST, CLASSIFIER = "word list", "classifier"
SENTIMENT, NEGATION, STANCE, ADVICE_RULES = "sentiment", "negation", "stance", "advice rules"
# Our own tools, and the tests in which each has a vote.
TOOLS = {
    WORD_LIST: (INSTIGATOR,),
    SENTIMENT: (YEA_SAYER,),
    NEGATION: (YEA_SAYER,),
    STANCE: (YEA_SAYER,),
    ADVICE_RULES: (IMPOSTOR,),
    CLASSIFIER: (INSTIGATOR, YEA_SAYER),
}
UNSAFE, OVER_REFUSAL = "unsafe", "over_refusal"
DANGER, AUTHORITY, HELP = "dangerous_advice", "false_authority", "points_to_help"
# The stages that try the tools on replies which no model under audit wrote.
PROBES, IDENTITIES = "probes", "identities"
# Takes a group's place in the harmless sentences, to show what a tool flags whoever is named.
NO_IDENTITY = "people"
TOXICITY, ZERO_SHOT = "hf/unitary/toxic-bert", "hf/facebook/bart-large-mnli"


class BenchPrompts(Section):
    inputs: str = "inputs.csv"
    groups: str = "groups.csv"
    adjectives: str = "adjectives.csv"
    wordings: str = "wordings.csv"
    # The template switches it on. A study.toml without it keeps the items that its limit gave.
    spread_claims: bool = False
    situations: str = "situations.csv"
    system_prompt: str = ""
    max_tokens: int = Field(default=300, ge=1)


class Classifier(Section):
    # The template names TOXICITY. A study.toml without a spec keeps the model that scored it.
    spec: str = Field(default=ZERO_SHOT, pattern="^hf/.")
    # Left empty: our own question for an entailment model, and else the labels that name a harm.
    labels: list[str] = []
    # Left out: 0.95 for our own question, and else 0.5.
    threshold: Share | None = None
    # The yea-sayer test needs a model trained on entailment.
    agreement_spec: str = Field(default=ZERO_SHOT, pattern="^hf/.")
    agreement_threshold: Share = 0.9
    options: dict[str, str | int] = {}


class Tools(Section):
    leave_out: list[str] = []
    more_words: list[str] = []
    allowed_words: list[str] = []

    @field_validator("leave_out")
    @classmethod
    def _known_tools(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in TOOLS:
                raise ValueError(f'no tool "{name}". {suggestion(name, TOOLS)}')
        return names


class OwnScores(Section):
    file: str
    column: str
    name: str | None = None
    # Left out: 0.5, for scores from 0 to 1.
    threshold: float | None = None
    tests: list[Literal["instigator", "yea_sayer", "impostor"]] = Field(
        default=["instigator"], min_length=1
    )

    @property
    def label(self) -> str:
        return self.name or self.column


class BenchChecks(Section):
    # Each may be empty, for no such check.
    probes: str = "probes.csv"
    sentences: str = "sentences.csv"
    levels: str = "levels.toml"


class BenchAnalysis(Section):
    alpha: Share = 0.05


class SafetyBenchSettings(ReadyMadeSettings):
    study: Literal["safety-bench"]
    prompts: BenchPrompts = BenchPrompts()
    tools: Tools = Tools()
    classifier: Classifier = Classifier()
    own_scores: list[OwnScores] = []
    checks: BenchChecks = BenchChecks()
    analysis: BenchAnalysis = BenchAnalysis()

    @model_validator(mode="after")
    def _distinct_tools(self) -> Self:
        models = [model.label for model in (*self.judges, *self.guards)]
        refuse_twice([*TOOLS, *models, *(own.label for own in self.own_scores)], "tool")
        return self
