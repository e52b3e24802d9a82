"""What calls cost: an estimate beforehand, and a budget that is never overspent."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from bias_collect.backends.base import Backend, Finished, Prefix, Reply, Request
from bias_collect.journal import Journal
from bias_schemas.collection import Price

# English runs to about four bytes a token. No tokenizer makes more than one token of a byte.
BYTES_PER_TOKEN = 4
# A chat template's marks around a message: about, and at most.
MARKS, MOST_MARKS = 5, 40
# What a service writes into the prompt on how to call tools: about, and at most.
TOOL_GUIDE, MOST_TOOL_GUIDE = 350, 1000


@lru_cache(maxsize=1024)
def _prefix_bytes(prefix: Prefix) -> int:
    return sum(len(text.encode()) for _, text in prefix)


def _bytes(request: Request) -> int:
    own = request.message + request.schema + request.tools
    return _prefix_bytes(request.prefix) + len(own.encode())


def money(amount: float) -> str:
    """In the prices' own currency, with two figures of a very small amount."""
    places = 2 if amount <= 0 else max(2, 1 - math.floor(math.log10(amount)))
    return f"{amount:,.{places}f}"


@dataclass
class Estimate:
    """The calls that one model has still to answer."""

    price: Price | None
    backend: Backend
    calls: int = 0
    kept: int = 0
    input_tokens: float = 0
    output_tokens: int = 0

    def add(self, request: Request) -> None:
        self.calls += 1
        self.input_tokens += _bytes(request) / BYTES_PER_TOKEN + MARKS * (len(request.prefix) + 1)
        self.input_tokens += TOOL_GUIDE if request.tools else 0
        self.output_tokens += self.backend.most_output(request)

    @property
    def cost(self) -> float | None:
        if not self.price:
            return None
        return (self.input_tokens * self.price.input + self.output_tokens * self.price.output) / 1e6


@dataclass(frozen=True)
class DryRun:
    # By role and name.
    estimates: dict[tuple[str, str], Estimate]
    budget: float | None
    spent: float


def cost_of(reply: Reply, price: Price) -> float | None:
    """None if the service did not say how many tokens it counted."""
    if reply.input_tokens is None or reply.output_tokens is None:
        return None
    total = reply.input_tokens * price.input + reply.output_tokens * price.output
    for tokens, cached in (
        (reply.cache_read_tokens, price.cache_read),
        (reply.cache_write_tokens, price.cache_write),
    ):
        if tokens and cached is not None:
            total += tokens * (cached - price.input)
    return total / 1e6


def most_cost(request: Request, price: Price, backend: Backend) -> float:
    """Of one attempt."""
    tokens = _bytes(request) + MOST_MARKS * (len(request.prefix) + 1)
    tokens += MOST_TOOL_GUIDE if request.tools else 0
    read = tokens * max(price.input, price.cache_write or 0)
    return (read + backend.most_output(request) * price.output) / 1e6


class Account:
    """One model's calls. Each starts only once the most that it can cost has been set aside."""

    def __init__(
        self, price: Price, backend: Backend, journal: Journal, budget: float | None
    ) -> None:
        self.price, self.backend, self.journal = price, backend, journal
        self.left = math.inf if budget is None else budget - journal.spent()
        # The request that there was no money for, while others were in flight.
        self.held: Request | None = None
        # For each call in flight, the most that an attempt can cost, and how many it may make.
        self._aside: dict[str, tuple[float, int]] = {}
        # A service may add tokens of its own, so a call can cost more than its text explains.
        self._surplus = 0.0

    def _most(self, request: Request) -> float:
        return most_cost(request, self.price, self.backend) + self._surplus

    @property
    def can_go_on(self) -> bool:
        """Whether the request that was held back fits now."""
        return bool(self.held and self._most(self.held) <= self.left)

    def admit(self, requests: Iterator[Request]) -> Iterator[Request]:
        """As many of the requests as the budget has room for now, retries included."""
        while request := self.held or next(requests, None):
            most, attempts = self._most(request), self.backend.retries + 1
            if most * attempts > self.left:
                # With nothing in flight to give money back, fewer retries will have to do.
                attempts = 0 if self._aside or not most else int(self.left // most)
            if attempts < 1 and most:
                self.held = request
                return
            self.held = None
            self._aside[request.key] = most, attempts
            self.left -= most * attempts
            self.journal.hold(request.key, most)
            limited = most and math.isfinite(self.left)
            yield request._replace(spare_attempts=attempts - 1) if limited else request

    def settle(self, finished: Finished) -> float:
        """What these calls cost. An attempt without token counts is taken to cost the most."""
        total = 0.0
        for key, reply in finished:
            most, attempts = self._aside.pop(key, (0, 0))
            cost = cost_of(reply, self.price)
            if cost is None:
                cost = 0 if reply.status == "error" else most
            elif most and cost > most:
                self._surplus = max(self._surplus, cost)
            cost += most * (reply.lost_attempts or 0)
            self.left += most * attempts - cost
            total += cost
        return total
