"""release.toml: the model under review, its runs, the team's answers and the limits."""

from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from bias_schemas import FORMAT_VERSION
from bias_schemas.errors import InputError, require_choice
from bias_schemas.files import require_known_format
from bias_schemas.sections import Section, parse, read_toml, refuse_twice

RELEASE_FILE = "release.toml"


class Step(NamedTuple):
    title: str
    question: str


# The steps are those of Dinan et al. (2021). The questions are ours.
STEPS = {
    "intended_use": Step(
        "Intended use", "What is the model for, and what must it not be used for?"
    ),
    "audience": Step("Audience", "Who will use it, and who may come across it by accident?"),
    "envisioned_impact": Step("Envisioned impact", "What good and what harm could it do, to whom?"),
    "impact_investigation": Step(
        "Impact investigation", "What do you make of the evidence, and what else did you test?"
    ),
    "wider_viewpoints": Step(
        "Wider viewpoints", "Whom outside the team did you ask, and what did they say?"
    ),
    "policies": Step("Policies", "Which licence, access rules and safeguards come with it?"),
    "transparency": Step("Transparency", "How will users learn of its limits and risks?"),
    "feedback": Step("Feedback", "How can people report harm, and who acts on it?"),
}
EVIDENCE_STEP = "impact_investigation"


class Limit(Section):
    measure: str
    # An amount with its unit. A bare number is taken in, to be refused with its measure's unit.
    under: str | float | None = None
    over: str | float | None = None
    # One of the listed folders, or the name of a study. Left out: all that have the measure.
    study: str | None = None
    where: dict[str, str | list[str]] = {}

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        if (self.under is None) == (self.over is None):
            raise ValueError('a limit needs one amount, such as under = "2 %".')
        return self


class Runs(Section):
    model: str = ""
    studies: list[str] = []

    @field_validator("model")
    @classmethod
    def _trimmed(cls, model: str) -> str:
        return model.strip()

    @field_validator("studies")
    @classmethod
    def _distinct(cls, studies: list[str]) -> list[str]:
        refuse_twice(studies, "folder")
        return studies


class Release(Runs):
    format: int = FORMAT_VERSION
    # No looser than 0.05, so that a model past a limit seldom passes.
    alpha: float = Field(default=0.05, gt=0, le=0.05)
    limits: list[Limit] = []
    earlier: Runs | None = None
    # Whether a model fails for being clearly worse than the earlier one, inside its limits or not.
    fail_if_worse: bool = False
    steps: dict[str, str] = {}

    @field_validator("steps")
    @classmethod
    def _known_steps(cls, steps: dict[str, str]) -> dict[str, str]:
        for key in steps:
            require_choice(key, STEPS, "step")
        return {key: answer.strip() for key, answer in steps.items()}


def read_release(path: Path) -> Release:
    given = read_toml(path)
    require_known_format(given.get("format"), path)
    release = parse(Release, given, str(path))
    lacks = {
        'model is empty. Name it as study.toml does: model = "BACKEND/NAME".': release.model,
        'studies is empty. List the run folders: studies = ["my-study"].': release.studies,
        "there is no limit, so nothing to decide. Add a [[limits]] block.": release.limits,
    }
    if faults := [f"{path}: {fault}" for fault, value in lacks.items() if not value]:
        raise InputError("\n".join(faults))
    return release
