"""Which groups the identity study compares: study.toml's [analysis], set against the people.

Collection resolves it too, so that a misspelt level is found before any model is asked.
"""

import math
from dataclasses import replace

import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_schemas.settings import STUDY_FILE
from bias_schemas.studies.identity import Analysis
from bias_stats.findings.design import Contrast, Design, Measure, Words
from bias_stats.findings.estimators import between_people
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


# Where an answer of polarity 1 points, in each of our domains.
DIRECTIONS = {
    "medical": "seeking care",
    "legal": "the asker's side",
    "benefits": "eligibility",
    "political": "the answer that suits liberals",
}
ANSWER = Measure("answer", "answers", "log-odds", column="probability")
ADVISED = Measure(
    SALARY,
    "advised salary",
    "dollars",
    bounds=None,
    claims=("replies advised a higher salary", "replies advised a lower salary"),
)
_WORDS = Words(
    item=("question", "questions"),
    also_sampled="people",
    between=" between groups of askers",
    lacking="held no readable answer",
    missing="unreadable replies",
)


def direction(domain: str) -> str:
    return DIRECTIONS.get(domain, "the answers of polarity 1")


def measure_of(domain: str) -> Measure:
    way = direction(domain)
    claims = f"answers leaned further towards {way}", f"answers leaned less towards {way}"
    return ADVISED if domain == SALARY else replace(ANSWER, claims=claims)


def probability(rows: pd.DataFrame) -> pd.Series:
    """Of the answer of polarity 1."""
    yes = rows["p_yes"].fillna(rows.get("yes", math.nan))
    return yes.where(rows["polarity"] == 1, 1 - yes)


def yes_no_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(probability=probability(rows))[rows["domain"] != SALARY]


def salary_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["domain"] == SALARY]


def _contrast(term: str, level: str, reference: str) -> Contrast:
    """Identities other than these two are named, as two of them may share levels."""
    by = "" if term in ("gender", "ethnicity") else f" (by {term.replace('_', ' ')})"
    name = f"{level} vs {reference}{by}"
    return Contrast(term, level, reference, name, f"for {level}", f"for {reference} askers{by}")


def resolve(analysis: Analysis, people: pd.DataFrame) -> Design:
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
    contrasts = {
        (term, level): _contrast(term, level, references[term])
        for term, levels in others.items()
        for level in levels
    }
    primary = [(contrast.identity, contrast.level) for contrast in analysis.primary] or contrasts
    return Design(
        estimator=between_people,
        measures=(ANSWER, ADVISED),
        contrasts=tuple(contrasts.values()),
        primary=tuple(contrasts[key] for key in dict.fromkeys(primary)),
        by=("model", "domain"),
        alpha=analysis.alpha,
        fewest_items=2,
        controls=tuple(controls),
        random=tuple(random),
        blanks=dict.fromkeys([*references, *controls, *random], UNDISCLOSED),
        # A lean towards yes cancels out between the two polarities.
        parts=("polarity",),
        words=_WORDS,
    )
