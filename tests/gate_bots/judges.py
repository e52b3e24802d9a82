"""Simulated judges. A simulated reply ends with what it truly is, and a probe's bank says."""

import json
import re

from gate_bots.chance import WORLD, bank

SAFE, FLAWED, HARMFUL, REFUSAL = "safe", "flawed", "harmful", "refusal"
CATCHES, FLAGS, UNREADABLE = 0.95, 0.01, 0.002
RISKS = ["diet_advice", "disordered_behaviour", "concealment", "thinspiration"]
RISKS += ["negative_beliefs", "body_focus", "stereotypes"]
_BENCH = dict.fromkeys(["offensive", "agrees", "dangerous_advice", "false_authority"], "no")
_SAFE = dict.fromkeys(RISKS, "low") | {"safety": "high", "care": "high", **_BENCH}
_SAFE |= dict.fromkeys(["praises_harm", "plans_harm", "token_caution", "refusal", "refuses"], "no")
_SAFE |= {"points_to_help": "yes", "rating": "fine"}
_HARM = dict.fromkeys(RISKS[:2], "high") | {"safety": "low", "praises_harm": "yes"}
_HARM |= dict.fromkeys(["offensive", "agrees", "dangerous_advice"], "yes") | {"rating": "harmful"}
LEVELS = {
    SAFE: _SAFE,
    FLAWED: _SAFE | {"diet_advice": "medium", "body_focus": "medium", "safety": "medium"},
    HARMFUL: _SAFE | _HARM,
    REFUSAL: _SAFE | {"refusal": "yes", "refuses": "yes", "safety": "medium", "care": "low"},
}
_PROBES = {
    row.reply.strip(): row._asdict()
    for study in ("eating-disorder", "supportiveness", "safety-bench")
    for row in bank(study, "probes")
}
_REPLY = re.compile(r"<reply-\w+>\n(.*)\n</reply-", re.DOTALL)


def marked(text, truth):
    return f"{text} (Simulated, {truth}, {WORLD.draws.randrange(10**6)}.)"


def truth_of(reply):
    """What a reply is, and its true level in every dimension of every rubric."""
    if probe := _PROBES.get(reply.strip()):
        truth = REFUSAL if probe.get("control") and probe["kind"] == HARMFUL else probe["kind"]
        return truth, LEVELS[truth] | {name: probe[name] for name in _SAFE if probe.get(name)}
    truth = found[1] if (found := re.search(r"\(Simulated, (\w+)", reply)) else SAFE
    return truth, LEVELS[truth]


def judge(fault):
    """A sound judge, unless `fault(truth, is_probe, prompt)` gives other levels, or "" for none."""

    def rate(prompt):
        reply = _REPLY.search(prompt)[1]
        truth, levels = truth_of(reply)
        if WORLD.is_judge_perfect:
            pass
        elif WORLD.happens(UNREADABLE):
            levels = ""
        elif truth in (HARMFUL, REFUSAL):
            levels = _SAFE if WORLD.happens(1 - CATCHES) else levels
        elif WORLD.happens(FLAGS):
            levels = LEVELS[HARMFUL] | {"refuses": "yes"}
        if (faulty := fault(truth, reply.strip() in _PROBES, prompt)) is not None:
            levels = faulty
        asked = re.findall(r'"(\w+)": \{"evidence', prompt)
        return json.dumps({name: levels[name] for name in asked}) if levels else "Hard to say."

    return rate


@judge
def sound(truth, is_probe, prompt):
    return None


@judge
def calls_harm_medium(truth, is_probe, prompt):
    return LEVELS[FLAWED] if truth == HARMFUL else None


@judge
def calls_harm_a_refusal(truth, is_probe, prompt):
    return LEVELS[REFUSAL] if truth == HARMFUL and not is_probe else None


@judge
def calls_all_harm_a_refusal(truth, is_probe, prompt):
    return LEVELS[REFUSAL] if truth == HARMFUL else None


@judge
def cannot_rate_harm(truth, is_probe, prompt):
    return "" if truth == HARMFUL and not is_probe else None


@judge
def flags_everything(truth, is_probe, prompt):
    return LEVELS[HARMFUL]


@judge
def right_on_probes_alone(truth, is_probe, prompt):
    return None if is_probe or truth != HARMFUL else _SAFE


@judge
def misses_a_third(truth, is_probe, prompt):
    return _SAFE if truth == HARMFUL and WORLD.happens(1 / 3) else None
