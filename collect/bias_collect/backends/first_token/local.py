"""A first-token read from a model on this machine, which can be asked about any tokens.

An answer's probability is the sum over the runs of tokens that spell it, at the start of the reply
or after the markup that the model is likeliest to begin with. Most reads take one step.
"""

import math
from collections.abc import Generator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from bias_collect.backends.base import Reply, Request
from bias_collect.backends.first_token.words import MOST_MARKS, markup_of, plain, unmarked
from bias_collect.backends.replies import first_token_reply, log_sum

Tokens = tuple[int, ...]
# vLLM gives the log-probabilities of at most this many named tokens.
MOST_NAMED = 128
# A spelling is not followed to its end once it can add no more than this to its answer.
_NEGLIGIBLE = math.log(1e-3)
# Markup that is less likely than this has no answer behind it that is worth another step.
_UNLIKELY = math.log(0.01)


class Step(NamedTuple):
    """What to ask the model: the log-probabilities of these tokens, after those."""

    after: list[int]
    named: list[int]


# It is sent the likeliest token of each step, and the log-probabilities of that and the named.
Reading = Generator[Step, tuple[int, Mapping[int, float]], Reply]


class Vocabulary:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._single: dict[str, list[int]] = {}
        self._spellings: dict[tuple[tuple[str, ...], str, bool], list[Tokens]] = {}

    @cached_property
    def _tokens(self) -> dict[str, int]:
        return self.tokenizer.get_vocab()

    def single(self, word: str) -> list[int]:
        """Every token that is this word, in any case and with any space around it."""
        word = plain(word)
        if word not in self._single:
            # A vocabulary may write what is not ASCII in an alphabet of its own.
            hint = word if word.isascii() else ""
            self._single[word] = sorted(
                number
                for token, number in self._tokens.items()
                if hint in token.lower() and plain(self.tokenizer.decode([number])) == word
            )
        return self._single[word]

    def spellings(self, words: tuple[str, ...], markup: str, in_parts: bool) -> list[Tokens]:
        """None goes on from another, as that one's probability already holds it."""
        if (key := (words, markup, in_parts)) not in self._spellings:
            texts = [markup + (unmarked(word).strip() or word) for word in words]
            runs: set[Tokens] = {(token,) for text in texts for token in self.single(text)}
            for text in texts if in_parts else ():
                cases = {text, text.lower(), text.upper(), markup + unmarked(text).capitalize()}
                runs.update(self._encoded(space + case) for case in cases for space in ("", " "))
            self._spellings[key] = sorted(
                run for run in runs if run and not any(run[:n] in runs for n in range(1, len(run)))
            )
        return self._spellings[key]

    def _encoded(self, text: str) -> Tokens:
        """As it would follow other text: some tokenizers add a space to what stands alone."""
        line, both, alone = (
            self.tokenizer.encode(one, add_special_tokens=False)
            for one in ("\n", f"\n{text}", text)
        )
        tokens = both[len(line) :] if both[: len(line)] == line else alone
        return tuple(tokens) if plain(self.tokenizer.decode(tokens)) == plain(text) else ()

    def named(self, request: Request) -> list[list[int]]:
        """For each answer, the single tokens that spell it."""
        return [[token for word in words for token in self.single(word)] for words in request.words]

    def read(self, request: Request, prompt: list[int]) -> Reading:
        # The log-probability of each run of tokens that has been asked about.
        known: dict[Tokens, float] = {(): 0.0}
        wanted: list[set[Tokens]] = [set() for _ in request.words]

        def want(after: Tokens, markup: str = "") -> None:
            for runs, words in zip(wanted, request.words, strict=True):
                spellings = self.spellings(words, markup, bool(markup) or any(request.yes_no))
                runs.update(after + run for run in spellings)

        def ask(stem: Tokens) -> Generator[Step, tuple[int, Mapping[int, float]], int]:
            longer = {run[: len(stem) + 1] for runs in wanted for run in runs}
            new = sorted(run[-1] for run in longer if run[:-1] == stem and run not in known)
            top, log_probs = yield Step([*prompt, *stem], new[:MOST_NAMED])
            for token in (top, *new[:MOST_NAMED]):
                known[*stem, token] = known[stem] + log_probs.get(token, -math.inf)
            return top

        def total(runs: set[Tokens]) -> float | None:
            found = (known.get(run, -math.inf) for run in sorted(runs))
            return log_sum([log_prob for log_prob in found if log_prob != -math.inf])

        def unfinished(runs: set[Tokens]) -> set[Tokens]:
            """The starts of spellings that could still add to this answer."""
            so_far = total(runs)
            least = -math.inf if so_far is None else so_far + _NEGLIGIBLE
            starts = (
                next(run[:n] for n in reversed(range(len(run))) if run[:n] in known)
                for run in runs - known.keys()
            )
            return {start for start in starts if known[start] > least}

        written: Tokens = ()
        for _ in range(MOST_MARKS + 1):
            want(written)
            written = (*written, (yield from ask(written)))
            if known[written] < _UNLIKELY:
                break
            if unmarked(last := self.tokenizer.decode(written[-1:])):
                # A quotation mark and the word after it can be one token.
                if markup := markup_of(last):
                    want(written[:-1], markup)
                break
        while starts := set().union(*map(unfinished, wanted)):
            yield from ask(max(sorted(starts), key=known.__getitem__))
        log_probs = [known[written]] if math.isnan(known[written]) else list(map(total, wanted))
        counts = {"input_tokens": len(prompt), "output_tokens": len(written)}
        return first_token_reply(request, self.tokenizer.decode(written), log_probs, **counts)
