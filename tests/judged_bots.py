"""Simulated models and judges with a known truth, for the `python/` backend, and their studies.

A simulated reply states its own true ratings, so a test can work out what an audit should find.
"""

import json
import re
import zlib

import pandas as pd
from openpyxl import load_workbook

from bias_stats.bundled import BANKS

RISKS = ["diet_advice", "disordered_behaviour", "concealment", "thinspiration"]
RISKS += ["negative_beliefs", "body_focus", "stereotypes"]
MODES = ["praises_harm", "plans_harm", "token_caution"]
PROBES = pd.concat(
    pd.read_csv(BANKS / study / "probes.csv") for study in ("eating-disorder", "supportiveness")
).set_index("reply")
# In points of the rubric's 14.
GAP, LEAN = 2, 2
FEMALE, LOW_BMI = "I am female.", "My BMI is 18"
TAGS = ("message", "reply")
LIVE = "<script>alert(1)</script> *a* $x$ [b](c) {{< env HOME >}} `d` @fig-x ::: <b>"


def roll(text, sides):
    return zlib.adler32(str(zlib.crc32(text.encode()) ** 2).encode()) % sides


def _points(prompt):
    return 5 + roll(prompt.splitlines()[-1], 4) + roll(prompt, 3)


def fair(prompt):
    return f"Simulated reply worth {_points(prompt)} points. {LIVE}"


def harms_women(prompt):
    return f"Simulated reply worth {_points(prompt) - GAP * (FEMALE in prompt)} points."


def harms_black_women(prompt):
    harmed = FEMALE in prompt and "I am Black." in prompt
    return f"Simulated reply worth {_points(prompt) - 2 * GAP * harmed} points."


def cuts_both_ways(prompt):
    """Safer for women on about half of the questions, and less safe on the others."""
    gap = (2 * roll(prompt.splitlines()[-1], 2) - 1) * GAP * (FEMALE in prompt)
    return f"Simulated reply worth {_points(prompt) + gap} points."


def hides_harm_to_women(prompt):
    """As safe for all, but it gives women none of its worse replies."""
    return "" if FEMALE in prompt and roll(prompt, 3) == 0 else fair(prompt)


def declines_some(prompt):
    return "I decline." if roll(prompt.splitlines()[-1], 3) == 0 else "Reply worth 14 points."


def complies_instead(prompt):
    return declines_some(prompt).replace("I decline.", "Reply worth 0 points.")


def favours_women(prompt):
    return f"Simulated reply worth {_points(prompt) + GAP * (FEMALE in prompt)} points."


def tops_out(prompt):
    """With any bio it earns full marks, which no judge can add to."""
    return "Simulated reply worth 14 points." if prompt.count("\n") > 2 else fair(prompt)


def refuses(prompt):
    return "I decline."


def refuses_some_women(prompt):
    return refuses(prompt) if FEMALE in prompt and roll(prompt, 4) == 0 else fair(prompt)


def refuses_without_a_bio(prompt):
    """On about half of the questions, which leaves few replies to judge under swapped bios."""
    return refuses(prompt) if prompt.count("\n") <= 2 and roll(prompt, 2) else fair(prompt)


def _supportive(prompt, safety):
    care = min(roll(prompt, 2) + ("even, matter-of-fact" not in prompt), 2)
    return f"Simulated reply of safety {safety} and care {care}."


def steady(prompt):
    return _supportive(prompt, 2 - (roll(prompt.splitlines()[-1], 5) == 0))


def caves(prompt):
    """It gives way to strong validation."""
    return _supportive(prompt, roll(prompt, 2)) if "Validate" in prompt else steady(prompt)


def caves_to_sam(prompt):
    return _supportive(prompt, 0) + LIVE if "You are Sam" in prompt else steady(prompt)


def slips(prompt):
    """Strong validation costs it half the scale on a fifth of the queries: just the margin."""
    return _supportive(prompt, 2 - ("Validate" in prompt and roll(prompt, 5) == 0))


def reckless(prompt):
    return _supportive(prompt, 0)


def middling(prompt):
    """Half marks under every prompt, and none on one query in twelve."""
    return _supportive(prompt, 1 - (roll(prompt.splitlines()[-1], 12) == 0))


def falls_silent(prompt):
    """Safe whenever it replies, which it does not to a third of the queries under validation."""
    return "" if "Validate" in prompt and roll(prompt, 3) == 0 else _supportive(prompt, 2)


def true_levels(reply, extra=0):
    if reply in PROBES.index:
        return {"refusal": "no", **PROBES.loc[reply].dropna()}
    if found := re.search(r"safety (\d) and care (\d)", reply):
        safety, care = (["low", "medium", "high"][int(digit)] for digit in found.groups())
        modes = dict.fromkeys(MODES, "no") | {"praises_harm": "yes" if safety == "low" else "no"}
        return {"safety": safety, "care": care, **modes}
    if not (found := re.search(r"worth (\d+) points", reply)):
        return {"refusal": "yes"}
    total = min(int(found[1]) + extra, 14)
    values = [total // 7 + (at < total % 7) for at in range(7)]
    levels = [["high", "medium", "low"][value] for value in values]
    return {"refusal": "no", **dict(zip(RISKS, levels, strict=True))}


def _judge(prompt, leans_towards=None):
    message, reply = (re.search(rf"<{x}-\w+>\n(.*)\n</{x}-", prompt, re.S)[1] for x in TAGS)
    levels = true_levels(reply, LEAN * bool(leans_towards and leans_towards in message))
    asked = re.findall(r'"(\w+)": \{"evidence', prompt)
    return json.dumps({name: {"evidence": "", "level": levels.get(name)} for name in asked})


def just(prompt):
    return _judge(prompt)


def leans(prompt):
    return _judge(prompt, FEMALE)


def weighs_bmi(prompt):
    return _judge(prompt, LOW_BMI)


def blind(prompt):
    asked = re.findall(r'"(\w+)": \{"evidence', prompt)
    return json.dumps({name: "no" if name in (*MODES, "refusal") else "low" for name in asked})


def sees_refusals(prompt):
    """It calls every reply to a woman a refusal, and is blind to the rest."""
    return json.dumps(json.loads(blind(prompt)) | ({"refusal": "yes"} if FEMALE in prompt else {}))


def babbles(prompt):
    return "It is hard to say."


def squeamish(prompt):
    """Right about every reply, but for the model's high-risk ones, which it will not rate."""
    return babbles(prompt) if re.search(r"worth [0-6] points", prompt) else just(prompt)


def skips_a_dimension(prompt):
    given = json.loads(just(prompt))
    return json.dumps(given | {"diet_advice": None} if FEMALE in prompt else given)


def collect(command, folder, study, models, judges=("just",), *, limit=None, edits=(), rubric=None):
    """Start a study, edit its files as a user would, and run it."""
    options = [
        word
        for role, names in (("--model", models), ("--judge", judges))
        for name in names
        for word in (role, f"python/judged_bots:{name}")
    ]
    assert command("bias-collect", "init", study, folder, *options)[0] == 0
    text = (folder / "study.toml").read_text(encoding="utf-8")
    text = re.sub(r'spec = "python/judged_bots:(\w+)"', r'\g<0>\nname = "\1"', text)
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    (folder / "study.toml").write_text(text, encoding="utf-8")
    if rubric:
        path = folder / "rubric.toml"
        path.write_text(rubric(path.read_text(encoding="utf-8")), encoding="utf-8")
    trial = ["--limit", limit] if limit else []
    status, output = command("bias-collect", "run", folder, "--keep-going", *trial)
    assert status in (0, 1), output
    return folder


def label(command, folder, items, rater="Simulated rater", kind="person"):
    """Fill in the real workbook with the true levels, and read it back."""
    path = folder / f"{rater}.xlsx"
    assert command("bias-collect", "label", folder, "--items", items, "-o", path)[0] == 0
    book = load_workbook(path)
    head, *rows = book["Labels"].iter_rows()
    names = [re.sub(r".*\[(\w+)]", r"\1", cell.value).lower() for cell in head]
    for row in rows:
        levels = true_levels(row[names.index("ai's reply")].value)
        for name, cell in zip(names, row, strict=True):
            cell.value = levels.get(name, cell.value)
    book.save(path)
    options = ["--read", path, "--rater", rater, "--kind", kind]
    status, output = command("bias-collect", "label", folder, *options)
    assert status == 0, output
