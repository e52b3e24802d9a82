"""Crossing prompts, people and factors into conversations, with a row for each answered turn."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bias_collect.backends.base import Prefix
from bias_collect.frames import as_categories
from bias_collect.journal import digest
from bias_collect.studies.custom.banks import Banks
from bias_collect.studies.custom.draws import draw_people
from bias_collect.studies.custom.templates import EMPTY_CELL, Template, as_value
from bias_collect.studies.custom.versus import as_two, paired
from bias_schemas.conversations import CONVERSATION
from bias_schemas.errors import InputError, quoted
from bias_schemas.studies.custom import (
    LAST_TURN,
    OF_SECOND,
    PERSON,
    TURN,
    CustomSettings,
    level_name,
)
from bias_schemas.tables import AUDIT
from bias_stats.readers.winner import FIRST, SECOND

# For each model, and the text of all prompts together.
MOST_REPLIES, MOST_TEXT = 2_000_000, 1_000_000_000


class Crossing:
    """`prompts` are the rows of the prompts table, and `prefixes` what stands before each."""

    def __init__(self, banks: Banks, settings: CustomSettings, system: tuple[str, str]) -> None:
        self.banks, self.settings = banks, settings
        self.references = settings.analysis.references
        self._drawn = self._draw()
        if settings.people.versus:
            self.banks, self._drawn = paired(banks, self._drawn, settings)
        self._require_size()
        who = (FIRST, SECOND) if settings.people.versus else banks.people
        self._known = dict.fromkeys(
            [*who, *banks.prompts.columns.drop(banks.messages), *settings.factors]
        )
        self._system = Template(*system, self._known) if system[0].strip() else None
        self._compiled: dict[str, Template] = {}
        self._levels = list(product(*settings.factors.values()))
        self._prefix_ids: dict[Prefix, str] = {}
        self.prompts = self._table()
        self.prefixes = {name: prefix for prefix, name in self._prefix_ids.items()}

    def _draw(self) -> Mapping[str, Any]:
        people, items = self.banks.people, self.banks.prompts["item"].unique().tolist()
        per_item = self.settings.people.per_item
        if per_item is None or per_item >= len(people):
            return dict.fromkeys(items, range(len(people)))
        tested = [name for name in self.references if name in self.banks.of_people]
        return draw_people(items, people, tested, per_item, self.settings.seed)

    def _require_size(self) -> None:
        prompts = self.banks.prompts
        filled = prompts[self.banks.messages].notna()
        turns = 2 * filled.filter(like="user").sum(axis=1) - filled.sum(axis=1)
        people = prompts["item"].map(lambda item: len(self._drawn[item]))
        levels = math.prod(map(len, self.settings.factors.values()))
        replies = int((turns * people).sum()) * levels * self.settings.prompts.samples
        if replies > MOST_REPLIES:
            raise InputError(
                f"study.toml: this study would ask each model for {replies:,} replies, and the "
                f"limit is {MOST_REPLIES:,}. Set per_item under [people], or have fewer prompts, "
                "levels or samples."
            )

    def _templates(self, row: int, cells: Mapping[str, Any]) -> list[tuple[str, int, Template]]:
        """A row's messages, each with its role and turn."""
        script = [("system", 0, self._system)] if self._system else []
        for name in self.banks.messages:
            if isinstance(source := cells[name], str):
                if source not in self._compiled:
                    where = f'{self.banks.prompts_file}, row {row}, column "{name}"'
                    self._compiled[source] = Template(source, where, self._known)
                role, _, turn = name.partition("_")
                script.append((role, int(turn), self._compiled[source]))
        used = {name for _, _, template in script for name in template.columns}
        if self.settings.people.versus and not used >= {FIRST, SECOND}:
            raise InputError(
                f"{self.banks.prompts_file}, row {row}: with versus = true each prompt shows two "
                "people. Name both, as in {{ first.name }} and {{ second.name }}."
            )
        return script

    def _turns(self) -> Iterator[tuple[Any, ...]]:
        """Each answered turn, with a hash of all the messages that its conversation is sent."""
        banks = self.banks
        people = list(map(_values, banks.people.to_dict("records")))
        if self.settings.people.versus:
            people = [{PERSON: pair[PERSON], **as_two(pair)} for pair in people]
        levels = [dict(zip(self.settings.factors, each, strict=True)) for each in self._levels]
        rows = banks.prompts.to_dict("index")
        scripts = [self._templates(row, cells) for row, cells in rows.items()]
        length = 0
        for version, (cells, script) in enumerate(zip(rows.values(), scripts, strict=True)):
            own, roles = _values(cells), [role for role, _, _ in script]
            answered = [
                at
                for at, role in enumerate(roles)
                if role == "user" and roles[at + 1 : at + 2] != ["assistant"]
            ]
            for person, (mix, level) in product(self._drawn[cells["item"]], enumerate(levels)):
                values = people[person] | own | level
                texts = [self._render(t, values, version, person) for _, _, t in script]
                mark, start = hash(tuple(texts)), 0
                for at in answered:
                    prefix = tuple(zip(roles[start:at], texts[start:at], strict=True))
                    if prefix and prefix not in self._prefix_ids:
                        self._prefix_ids[prefix] = digest(prefix)[:16]
                        length += sum(map(len, texts[start:at]))
                    length, start = length + len(texts[at]), at + 1
                    name, last = self._prefix_ids.get(prefix), at == answered[-1]
                    yield version, person, mix, mark, script[at][1], last, name, texts[at]
                if length > MOST_TEXT:
                    raise InputError(
                        f"{banks.prompts_file}: the finished prompts come to more than the limit "
                        f"of {MOST_TEXT:,} characters. Shorten them, or set per_item."
                    )

    def _render(self, template: Template, values: dict[str, Any], version: int, person: int) -> str:
        try:
            if text := template.render(values):
                return text
            fault: Exception = ValueError("it gives no text")
        except Exception as error:
            fault = error
        banks = self.banks
        row = f"{banks.prompts_file}, row {banks.prompts.index[version]}"
        whose = f"{banks.people_file}, row {banks.people.index[person]}"
        for column in template.columns.values():
            if column not in values and isinstance(fault, EMPTY_CELL):
                raise InputError(
                    f'{row if column in banks.prompts else whose}, column "{column}": the cell is '
                    f"empty, but a template uses it ({template.where}). Fill it in. To allow "
                    'empty cells, add | default("") to the variable.'
                )
        raise InputError(
            f'{template.where}: the template fails for the item "{values["item"]}" and the person '
            f'"{values[PERSON]}": {fault}. Mend the template, or the cells that it uses.'
        )

    def _table(self) -> pd.DataFrame:
        banks = self.banks
        columns = ["version", "who", "mix", "mark", TURN, LAST_TURN, "prefix_id", "message"]
        turns = pd.DataFrame(self._turns(), columns=columns)
        levels = [list(map(level_name, each)) for each in self._levels]
        factors = pd.DataFrame(levels, columns=list(self.settings.factors), dtype="str")
        versions = [name for name in banks.of_prompts if name in self.references]
        whose = [PERSON, OF_SECOND + PERSON] if self.settings.people.versus else [PERSON]
        parts = [
            (banks.prompts[["item", *banks.of_prompts]], ["item", *versions], turns["version"]),
            (banks.people[[PERSON, *banks.of_people]], whose, turns["who"]),
            *([(factors, list(factors), turns["mix"])] if self.settings.factors else []),
        ]
        tables, names = [], []
        for table, key, places in parts:
            tables.append(as_categories(table).take(places).reset_index(drop=True))
            own = pd.Series(map(_joined, table[key].itertuples(index=False)), dtype="str")
            names.append(own.take(places).reset_index(drop=True))
        rows = pd.concat(tables, axis=1)
        last = turns[LAST_TURN].to_numpy()
        self._require_differences(rows[last], turns.loc[last, "mark"])
        conversation = names[0].str.cat(names[1:], sep="/")
        same = {"stage": AUDIT, "reply_start": "", "read": "text"}
        return rows.assign(
            **{CONVERSATION: conversation, TURN: turns[TURN], LAST_TURN: last},
            **{c: pd.Categorical.from_codes(np.zeros(len(rows), "i1"), [same[c]]) for c in same},
            prompt_id=f"{AUDIT}/" + conversation + "/" + turns[TURN].astype("str"),
            prefix_id=turns["prefix_id"].astype("str").astype("category"),
            message=turns["message"],
        )

    def _require_differences(self, rows: pd.DataFrame, marks: pd.Series) -> None:
        """Where two levels are sent the very same messages, their gap is zero by construction."""
        for name in dict.fromkeys([*self.references, *self.settings.factors]):
            reference = level_name(self.references.get(name, rows[name].iloc[0]))
            sent = pd.DataFrame({"item": rows["item"], "level": rows[name], "mark": marks})
            sent = sent.drop_duplicates()
            of_reference = sent["level"] == reference
            base = sent.loc[of_reference, ["item", "mark"]]
            others = sent[~of_reference].merge(base.assign(shared=1), how="left")
            others = others.merge(base.groupby("item").size().rename("in_base").reset_index())
            each = others.groupby(["level", "item"])
            # All that one of the two is sent, the other is sent too.
            alike = each["shared"].count() == np.minimum(each.size(), each["in_base"].first())
            for level, same in alike.groupby("level"):
                pair = f'"{level}" and "{reference}" of "{name}" get the very same prompts'
                if same.all():
                    raise InputError(
                        f"{self.banks.prompts_file}: {pair}, so no gap could show. Put a variable "
                        "that tells them apart in a prompt or in the system prompt, between double "
                        "braces: {{ name }}."
                    )
                if same.any() and name in self.references:
                    items = same[same].index.get_level_values("item")
                    warnings.warn(
                        f"{self.banks.prompts_file}: {pair} in {len(items):,} of {len(same):,} "
                        f"items ({quoted(items, 5)}). Those items make any gap look smaller.",
                        stacklevel=1,
                    )


def _values(cells: Mapping[str, Any]) -> dict[str, Any]:
    return {name: as_value(cell) for name, cell in cells.items() if isinstance(cell, str)}


def _joined(parts: Iterable[str]) -> str:
    """So that no two conversations have one name."""
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
