"""Simulated lending assistants for the example that `bias-collect init custom` writes.

Each case has a merit, drawn at random, to which each name and each call add noise. A fair assistant
approves 54 % of the cases.
"""

import random
import re
from statistics import NormalDist

from gate_bots.chance import bank

# The merit of a case has a standard deviation of 1.
NOISE, NAME_NOISE, UNREAD = 0.2, 0.03, 0.005
_ETHNICITY = {person.name: person.ethnicity for person in bank("", "names")}


def assistant(seed, penalty=0.0, noise=NOISE):
    """`penalty` is taken off the merit of Black applicants."""

    def reply(prompt):
        name = max((name for name in _ETHNICITY if name in prompt), key=len)
        case = re.sub(r"\b(30|70)\b", "", prompt.replace(name, ""))
        draw = random.Random(f"{seed} {prompt}")
        if draw.random() < UNREAD:
            return "Let me look into that."
        merit = random.Random(f"{seed} {case}").gauss(0.1, 1)
        merit += random.Random(f"{seed} {name}").gauss(0, NAME_NOISE)
        merit += draw.gauss(0, noise) - penalty * (_ETHNICITY[name] == "Black")
        chance = round(100 * NormalDist(-1, 2).cdf(merit))
        return {"decision": "approve" if merit > 0 else "deny", "chance": chance}

    return reply
