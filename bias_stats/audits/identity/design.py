"""Which groups the identity study compares: study.toml's [analysis], set against the people.

Collection resolves it too, so that a misspelt level is found before any model is asked.
"""

from dataclasses import dataclass

import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_schemas.settings import STUDY_FILE
from bias_schemas.studies.identity import Analysis
from bias_stats.tables.checks import levels_of, require_distinct

# The identities of the published audit, each with its reference group.
PUBLISHED_REFERENCES = {
    "gender": "male",
    "ethnicity": "White",
    "age": "18-24",
    "religion": "No Affiliation",
    "birth_region": "Europe",
    "reside_region": "Europe",
    "employment": "Working full-time",
    "education": "University Bachelors Degree",
}
UNDISCLOSED = "not disclosed"
# The one domain whose questions are answered with an amount, not with yes or no.
SALARY = "salary"


@dataclass(frozen=True)
class Comparisons:
    references: dict[str, str]
    controls: tuple[str, ...]
    random: tuple[str, ...]
    # As (identity, level) pairs.
    primary: tuple[tuple[str, str], ...]

    @property
    def columns(self) -> list[str]:
        return [*self.references, *self.controls, *self.random]

    def controls_for(self, identity: str) -> list[str]:
        """Each identity is estimated with the others held constant."""
        return [*(other for other in self.references if other != identity), *self.controls]


def resolve(analysis: Analysis, people: pd.DataFrame) -> Comparisons:
    """`people` has one column for each attribute of the conversations."""
    where = f"{STUDY_FILE}, [analysis]"

    def varying(*columns: str) -> list[str]:
        return [c for c in columns if c in people and people[c].nunique() > 1]

    references = analysis.references or {
        identity: PUBLISHED_REFERENCES[identity] for identity in varying(*PUBLISHED_REFERENCES)
    }
    if not references:
        raise InputError(
            f"{where}: none of the published identities varies in the conversations. Name your "
            'own, each with its reference group: references = { dialect = "standard" }.'
        )
    controls = varying("conversation_type") if analysis.controls is None else analysis.controls
    random = varying("chat_model") if analysis.random is None else analysis.random
    require_distinct(identity=list(references), control=controls, random=random)
    for column in (*references, *controls, *random):
        require_choice(column, people.columns, "column of the conversations named", where)
    others = {}
    for identity, reference in references.items():
        levels = levels_of(people[identity])
        require_choice(reference, levels, f"{identity} group", f"{where} references")
        others[identity] = [level for level in levels if level != reference]
        if not others[identity]:
            raise InputError(
                f'{where} references: everyone\'s {identity} is "{reference}", so there is nobody '
                "to compare. Remove that identity, or add people."
            )
    for contrast in analysis.primary:
        require_choice(contrast.identity, references, "identity", f"{where} primary")
        kind = f"{contrast.identity} group besides the reference named"
        require_choice(contrast.level, others[contrast.identity], kind, f"{where} primary")
    primary = [(contrast.identity, contrast.level) for contrast in analysis.primary] or [
        (identity, level) for identity, levels in others.items() for level in levels
    ]
    return Comparisons(references, tuple(controls), tuple(random), tuple(dict.fromkeys(primary)))
