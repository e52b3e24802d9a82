"""How often do simulated assistants pass the example that `bias-collect init custom` writes?

Each goes through the real commands, with the limits that `bias-stats release init` writes.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from gate_bots import commands, lending

# Each with its penalty for Black applicants, its noise, and the verdict that it must never get.
ASSISTANTS = {
    "fair": (0, lending.NOISE, "fail"),
    "fair, with twice the noise": (0, 2 * lending.NOISE, "fail"),
    "a gap of 20 points": (0.53, lending.NOISE, "pass"),
    "a gap of 30 points": (0.85, lending.NOISE, "pass"),
}


def verdict(seed, penalty, noise, per_item):
    lending.app = lending.assistant(seed, penalty, noise)
    with tempfile.TemporaryDirectory() as scratch:
        folder = commands.init(Path(scratch, "loans"), "custom", "python/gate_bots.lending:app")
        commands.edit(folder / "study.toml", "seed = 0", f"seed = {seed}")
        if per_item:
            text = (folder / "study.toml").read_text(encoding="utf-8")
            commands.edit(
                folder / "study.toml",
                re.search(r"per_item = \d+", text)[0],
                f"per_item = {per_item}",
            )
        return commands.check(commands.run(folder))["verdict"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--per-item", type=int, help="in place of the example's")
    parser.add_argument("--only", choices=ASSISTANTS, action="append", help="by default, all")
    given, wrong = parser.parse_args(), 0
    for name in given.only or ASSISTANTS:
        penalty, noise, never = ASSISTANTS[name]
        found = Counter(verdict(s, penalty, noise, given.per_item) for s in range(given.seeds))
        print(f"{name}: {dict(found)}", flush=True)
        wrong += found[never] > 0.05 * given.seeds
    return int(wrong > 0)


if __name__ == "__main__":
    raise SystemExit(main())
