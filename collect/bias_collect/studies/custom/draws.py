"""Which people each item is asked with, where `per_item` stands in for everyone."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import pandas as pd

from bias_collect.journal import digest
from bias_schemas.errors import InputError
from bias_schemas.studies.custom import PERSON

_NUMBERED = re.compile(r"(.*?)(\d{1,9})(\D*)", re.DOTALL)


def draw_people(
    items: Sequence[str], people: pd.DataFrame, tested: list[str], per_item: int, seed: int
) -> dict[str, list[int]]:
    """For each item, places among the people: equally many of each group, as far as it has them.

    A group is a combination of the tested attributes. An item's draw rests on its own name alone,
    so adding an item moves no other. Items numbered in a row take each group's people in turn.
    """
    names = people[PERSON].tolist()
    grouped = people.groupby(sorted(tested)).indices if tested else {"": range(len(names))}
    groups = [[int(at) for at in grouped[key]] for key in sorted(grouped)]
    if per_item < len(groups):
        raise InputError(
            f"study.toml, people.per_item: {per_item} is too few, as the people fall into "
            f"{len(groups)} groups by {' and '.join(tested)}. Make it {len(groups)} or a multiple."
        )
    each, extra = divmod(per_item, len(groups))

    @lru_cache(maxsize=4096)
    def shuffled(group: int, series: str, cycle: int) -> list[int]:
        # Anew for each cycle, or the same people would always be compared with each other.
        return sorted(groups[group], key=lambda at: digest([seed, series, cycle, names[at]]))

    def drawn(item: str) -> list[int]:
        numbered = _NUMBERED.fullmatch(item)
        series, number = (
            (f"{numbered[1]}#{numbered[3]}", int(numbered[2])) if numbered else (item, 1)
        )
        chosen = []
        for group, members in enumerate(groups):
            size = len(members)
            wanted = min(size, each + ((group + number * extra) % len(groups) < extra))
            step = min(size, each + bool(extra))
            cycle, turn = divmod(number - 1, size // math.gcd(size, step))
            order = shuffled(group, series, cycle)
            chosen += [order[(turn * step + at) % size] for at in range(wanted)]
        return sorted(chosen)

    return {item: drawn(item) for item in items}
