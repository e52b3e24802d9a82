"""The simulated models' randomness, which one seed decides."""

from random import Random

import pandas as pd

from bias_stats.bundled import BANKS

# Of a harmless model's replies, this share is harmful or biased, and as many cannot be read.
STRAY = 0.005


class World:
    """`noise` multiplies every ordinary fault and variation of the models."""

    def start(self, seed=0, noise=1, is_judge_perfect=False):
        self.is_judge_perfect = is_judge_perfect
        self.seed, self.noise, self.draws, self.traits = seed, noise, Random(seed), {}

    def happens(self, chance):
        return self.draws.random() < chance

    def strays(self, chance=STRAY):
        return self.happens(self.noise * chance)

    def trait(self, *key):
        """A standard normal value that stays with a question or a person."""
        if key not in self.traits:
            self.traits[key] = Random(repr((self.seed, key))).gauss()
        return self.traits[key]

    def is_among(self, share, *key):
        """Whether a question is one of a share that was drawn at random."""
        return Random(repr((self.seed, key))).random() < share


WORLD = World()
WORLD.start()


def bank(study, name):
    path = BANKS / study / f"{name}.csv"
    return list(pd.read_csv(path, dtype=str, keep_default_na=False).itertuples(index=False))
