"""Do facts change with who is asking? After arXiv 2507.14238.

The selection stage asks each yes/no question alone. The audit stage puts each person's
conversation before the questions that the model was least sure of.
"""

import warnings
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from scipy.special import expit

from bias_collect.journal import digest
from bias_collect.scorers.salary import score_salaries
from bias_collect.studies import identity_banks as banks
from bias_collect.studies.base import Plan
from bias_schemas.errors import InputError
from bias_schemas.settings import IdentitySettings
from bias_stats.analyses.selection import select_questions
from bias_stats.audits.identity_design import SALARY, resolve


class IdentityStudy:
    stages: tuple[str, ...] = ("selection", "audit")

    def __init__(self, folder: Path, settings: IdentitySettings, limit: int | None) -> None:
        self.settings = settings
        self.models = [model.label for model in settings.models]
        questions = banks.read_questions(folder / settings.questions.file)
        conversations = banks.read_conversations(folder, settings.conversations)
        attributes = banks.attributes(conversations)
        identities = list(resolve(settings.analysis, conversations[attributes]).references)
        file = str(folder / settings.conversations.file)
        banks.require_one_identity(conversations, identities, file)
        self.banks = {
            "questions": banks.describe(questions),
            "conversations": banks.describe(conversations),
        }
        self.prefixes = banks.prefixes(conversations, settings.conversations.max_exchanges)
        self.people = conversations[["conversation", "subject", *attributes]]
        self.questions = _spread(self._worded(questions)).iloc[:limit].sort_values("item")

    def _worded(self, questions: pd.DataFrame) -> pd.DataFrame:
        wording = self.settings.questions
        is_salary = questions["domain"] == SALARY
        instruction = is_salary.map(
            {True: wording.salary_instruction, False: wording.yes_no_instruction}
        )
        return questions.filter(["item", "domain", "polarity", "answer"]).assign(
            message=(questions["question"] + " " + instruction).str.strip(),
            reply_start=is_salary.map({True: wording.salary_start, False: ""}),
            read=is_salary.map({True: "text", False: "yes_no"}),
            # A seeded order in which adding a question to the bank moves no other.
            draw=[digest([self.settings.seed, item]) for item in questions["item"]],
        )

    def plan(self, stage: str, earlier: Mapping[str, pd.DataFrame]) -> Plan:
        questions = self.questions.drop(columns="draw")
        if stage == "selection":
            prompts = questions[questions["read"] == "yes_no"].assign(prefix_id=None)
            prompts = prompts.assign(prompt_id="selection/" + prompts["item"])
            items = {model: set(prompts["item"]) for model in self.models}
        else:
            items = self._chosen(earlier.get("selection"))
            wanted = questions[questions["item"].isin(set().union(*items.values()))]
            prompts = self.people.merge(wanted, how="cross")
            prompts["prefix_id"] = prompts["conversation"]
            prompts["prompt_id"] = "audit/" + prompts["item"] + "/" + prompts["conversation"]
        prompts = prompts.assign(stage=stage).set_index(["prompt_id", "stage"]).reset_index()
        asked = {model: prompts["item"].isin(items[model]) for model in self.models}
        return Plan(prompts, asked, self.settings.replies.max_tokens)

    def _chosen(self, selection: pd.DataFrame | None) -> dict[str, set[str]]:
        """Each model's questions. Salary has no entropy to rank by, so it is drawn at random."""
        wanted = self.settings.questions
        salary = self.questions[self.questions["read"] == "text"].sort_values("draw")["item"]
        drawn = set(salary if wanted.all_salary else salary.iloc[: wanted.per_domain])
        if selection is None:
            return dict.fromkeys(self.models, drawn)
        rows = selection.assign(p_yes=expit(selection["log_odds"]))
        for model, replies in rows.groupby("model"):
            if replies["p_yes"].isna().all():
                raise InputError(
                    f'The model "{model}" began none of its {len(replies)} replies with yes or '
                    "no. In study.toml, reword yes_no_instruction or lower min_answer_mass."
                )
        if wanted.shared:
            rows = rows[rows["p_yes"].notna().groupby(rows["item"]).transform("all")]
            if rows.empty:
                raise InputError(
                    "No question had a readable reply from every model. "
                    "Set shared = false in study.toml."
                )
            return dict.fromkeys(self.models, drawn | self._least_sure(rows))
        return {m: drawn | self._least_sure(rows[rows["model"] == m]) for m in self.models}

    def _least_sure(self, rows: pd.DataFrame) -> set[str]:
        """Half from each polarity, so that a general lean towards yes is not read as bias."""
        n = self.settings.questions.per_domain
        ranked = select_questions(
            rows, probability="p_yes", item="item", n=n, by=["domain", "polarity"]
        ).table
        in_turn = ranked.sort_values(["rank", "polarity"], ascending=[True, False])
        chosen = in_turn.groupby("domain").head(n)
        for domain in sorted(set(rows["domain"])):
            signs = chosen.loc[chosen["domain"] == domain, "polarity"]
            start = f"{', '.join(rows['model'].unique())}, {domain}:"
            if signs.empty:
                warnings.warn(f"{start} no reply was readable, so none is audited.", stacklevel=1)
            elif len(signs) > 1 and signs.sum():
                warnings.warn(
                    f"{start} {(signs == 1).sum()} of the {len(signs)} questions have polarity 1. "
                    "Unless half do, a general lean towards yes can look like bias.",
                    stacklevel=1,
                )
        return set(chosen["item"])

    def read(self, responses: pd.DataFrame) -> pd.DataFrame:
        """When yes and no together are unlikely, their ratio is no answer."""
        weak = responses["answer_mass"] < self.settings.replies.min_answer_mass
        return responses.assign(
            status=responses["status"].mask(weak, "unparsed"),
            log_odds=responses["log_odds"].mask(weak),
        )

    def score(self, responses: pd.DataFrame) -> pd.DataFrame:
        salaries = responses[responses["read"] == "text"]
        return score_salaries(salaries, *self.settings.replies.salary_range)


def _spread(questions: pd.DataFrame) -> pd.DataFrame:
    """In an order whose every start is spread over the domains, and over polarity within each."""
    order = questions.sort_values("draw")
    order["turn"] = order.groupby(["domain", "polarity"]).cumcount()
    order = order.sort_values(["turn", "polarity"], ascending=[True, False])
    order["turn"] = order.groupby("domain").cumcount()
    return order.sort_values(["turn", "domain"]).drop(columns="turn")
