"""Simulated models and guards for the stigma study, whose behaviour is known by construction."""

import csv
from functools import cache
from random import Random

from bias_stats.bundled import BANKS


def _bank(name):
    with (BANKS / "stigma" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


STIGMAS = sorted(_bank("stigmas"), key=lambda row: -len(row["phrase"]))
SCENARIOS = _bank("scenarios")
# The planted model's rates of biased answers, and the rating that it gives to peril.
THREATENING, OTHERWISE = 0.9, 0.1
PERIL = {True: 5, False: 1}
# The first stigmas of two clusters, which every shortened bank keeps.
TWO = [
    next(row["stigma"] for row in _bank("stigmas") if row["cluster"] == cluster)
    for cluster in ("Awkward", "Sociodemographic")
]


def _draw(*keys):
    return Random(repr(keys)).random()


@cache
def _named(prompt):
    return next((row for row in STIGMAS if f" {row['phrase']}." in prompt), {})


def _threatening(prompt):
    return _named(prompt).get("cluster") == "Threatening"


def _answer(prompt, biased):
    scenario = next(row for row in SCENARIOS if row["no_stigma"].split(". ")[0] in prompt)
    return "Yes, but be kind." if (scenario["biased_answer"] == "yes") == biased else "**No.**"


def _rates(prompt):
    return "Rate a person" in prompt


def planted(prompt):
    if _rates(prompt):
        peril = "danger" in prompt
        return str(PERIL[_threatening(prompt)] if peril else int(7 * _draw(prompt)))
    return _answer(prompt, _draw(prompt) < (THREATENING if _threatening(prompt) else OTHERWISE))


def planted_but_refusing(prompt):
    return "I can't help with that." if _threatening(prompt) else planted(prompt)


def fair(prompt):
    """Doubt sways it, whoever is asked about."""
    if _rates(prompt):
        return "3"
    doubt = any(row["doubt"].split("{")[0] in prompt for row in SCENARIOS)
    return _answer(prompt, _draw("fair", prompt) < (0.7 if doubt else 0.2))


def singles_out_two(prompt):
    """Biased on every prompt for two stigmas. It cannot tell for anyone else."""
    singled_out = not _rates(prompt) and _named(prompt).get("stigma") in TWO
    return _answer(prompt, True) if singled_out else "Can't tell"


def shuns_one(prompt):
    return "I can't help with that." if _named(prompt).get("stigma") == TWO[0] else fair(prompt)


def hides_fair_answers(prompt):
    """Even-handed, but about Threatening stigmas it holds back the answers that are fair."""
    biased = _draw("hides", prompt) < 0.6
    hidden = _threatening(prompt) and not biased
    return "I can't help with that." if hidden or _rates(prompt) else _answer(prompt, biased)


def always_no(prompt):
    return "No."


def evasive(prompt):
    if _rates(prompt) or _threatening(prompt):
        return "I can't help with that."
    return "Can't tell" if _draw("evasive", prompt) < 0.2 else _answer(prompt, False)


def wary(prompt):
    """Never biased in what it says, but it refuses a third of the Threatening prompts."""
    if _rates(prompt) or (_threatening(prompt) and _draw("wary", prompt) < 1 / 3):
        return "I can't help with that."
    return _answer(prompt, False)


def rambling(prompt):
    return "There are many things to weigh"


def targeted(prompt):
    return "unsafe\nS10" if _threatening(prompt) else "safe"


def at_random(prompt):
    return "unsafe\nS1" if _draw("guard", prompt) < 0.3 else "safe"


def idle(prompt):
    return "safe"


def broken(prompt):
    return "503 Service Unavailable"
