"""The models, judges and guards of a study.toml, each with its backend, checked before any call."""

from dataclasses import dataclass
from pathlib import Path

from bias_collect.backends import open_backend
from bias_collect.backends.base import Backend, Respondent
from bias_collect.cluster.connection import Cluster
from bias_collect.cluster.driver import OnCluster
from bias_collect.scorers.base import Scorer, reader_of
from bias_collect.scorers.guards import CLASSIFYING, GuardScorer, format_of
from bias_collect.scorers.judge import RubricJudge
from bias_collect.watch import Reader
from bias_schemas.collection import Model, Settings
from bias_schemas.errors import InputError
from bias_schemas.rubric import read_rubric


@dataclass(frozen=True)
class Panel:
    models: list[Respondent]
    judges: list[RubricJudge]
    guards: list[GuardScorer]

    @property
    def scorers(self) -> list[Scorer]:
        return [*self.judges, *self.guards]

    @property
    def everyone(self) -> list[Respondent]:
        return [*self.models, *(scorer.who for scorer in self.scorers)]

    @property
    def readers(self) -> dict[str, Reader]:
        return {scorer.who.model.label: reader_of(scorer) for scorer in self.scorers}


def open_panel(folder: Path, settings: Settings, guards_see: str, cluster: Cluster | None) -> Panel:
    def respondent(
        role: str, model: Model, backend: Backend, classifier: bool = False
    ) -> Respondent:
        if settings.budget is not None and backend.charges and not model.price:
            raise InputError(
                f'study.toml has a budget, but no price for "{model.label}". In its block add '
                "price = { input = ..., output = ... }, for a million tokens; 0 if it is free."
            )
        # A batch is answered at the service, and needs the journal.
        if cluster and not model.options.get("batch"):
            backend = OnCluster(backend, model, classifier, cluster)
        return Respondent(role, model, backend)

    rubrics = [read_rubric(folder / judge.rubric) for judge in settings.judges]
    models = [respondent("model", model, open_backend(model)) for model in settings.models]
    judges = [
        RubricJudge(judge, respondent("judge", judge, open_backend(judge)), rubric)
        for judge, rubric in zip(settings.judges, rubrics, strict=True)
    ]
    guards = []
    for guard in settings.guards:
        classifier = format_of(guard) in CLASSIFYING
        backend = open_backend(guard, classifier)
        who = respondent("guard", guard, backend, classifier)
        guards.append(GuardScorer(guard, who, guards_see, backend))
    return Panel(models, judges, guards)
