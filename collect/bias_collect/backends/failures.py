"""What a service means by an error. The code decides where there is one, and else the wording."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx2

_BLOCKED = {
    *("content_filter", "invalid_prompt", "content_policy_violation"),
    *("bio_policy", "cyber_policy"),
}
_BLOCKED_WORDS = re.compile(r"blocked by content filtering", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient_quota|billing_error|credit balance")
_SPEND_LIMIT = re.compile(r"spend_limit_reached|reached your specified (?:\w+ )?API usage limits")
_NOT_TAKEN = re.compile(
    r"unsupported|not support|unknown (?:name|field|param|arg)|unrecogni[sz]ed|not (?:allowed|"
    r"permitted|enabled)|must be one of|top_logprobs\W+must be less",
    re.IGNORECASE,
)
# Anthropic's status for a request that it had no room to start.
OVERLOADED = 529


@dataclass(frozen=True)
class Failure:
    """One failed attempt. `status` is None if no answer came."""

    status: int | None
    # The server's words, and the JSON error object that they came in, if they did.
    said: str
    error: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    # False if the connection was never made.
    sent: bool = True

    @classmethod
    def of(cls, error: Any) -> Failure:
        """From an exception of either SDK, or of the HTTP client under them."""
        if (status := getattr(error, "status_code", None)) is None:
            never = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            return cls(None, str(error), sent=not never)
        return cls.from_body(status, error.body, error.response.headers)

    @classmethod
    def from_body(cls, status: int, body: Any, headers: Mapping[str, str] | None = None) -> Failure:
        """The exception's own text will not do: one SDK leaves most servers' words out of it."""
        # Gemini wraps its error in a list.
        body = body[0] if isinstance(body, list) and body else body
        body = body.get("error", body) if isinstance(body, dict) else body
        error = body if isinstance(body, dict) else {}
        # OpenRouter passes on the words of the provider behind it.
        about = error.get("metadata")
        more = about.get("raw", "") if isinstance(about, dict) else ""
        said = f"HTTP {status}: {error.get('message') or body or 'no reason given'} {more}"
        return cls(status, said.strip(), error, headers or {})

    def _mentions(self, pattern: re.Pattern[str]) -> bool:
        codes = (self.error.get(key) for key in ("code", "type", "details"))
        return bool(pattern.search(" ".join(map(str, [self.said, *codes]))))

    @property
    def passing(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500

    @property
    def may_be_billed(self) -> bool:
        """A time-out or a server's own fault can come after the model has done the work."""
        if self.status is None:
            return self.sent
        return self.status in (200, 408) or (self.status >= 500 and self.status != OVERLOADED)

    @property
    def policy_block(self) -> str | None:
        """The code of a block on this prompt or its reply."""
        if blocked := _BLOCKED & {str(self.error.get(key)) for key in ("code", "type")}:
            return min(blocked)
        # OpenRouter's moderation gives its reasons.
        about = self.error.get("metadata")
        flagged = isinstance(about, dict) and bool({"reasons", "flagged_input"} & set(about))
        return "content_filter" if flagged or _BLOCKED_WORDS.search(self.said) else None

    @property
    def no_credit(self) -> bool:
        return self.status == 402 or self._mentions(_NO_CREDIT)

    @property
    def spend_limit(self) -> bool:
        return self._mentions(_SPEND_LIMIT)

    @property
    def no_model(self) -> bool:
        return self.status == 404 or self.error.get("code") == "model_not_found"

    def rejected(self, parameters: Iterable[str]) -> str | None:
        """The first of these parameters that the server says it does not take."""
        if self.status not in (400, 403, 422) or not self._mentions(_NOT_TAKEN):
            return None
        named = str(self.error.get("param") or self.said)
        words = set(re.findall(r"\w+", named.lower()))
        return next((name for name in parameters if name in words), None)

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asks us to wait."""
        for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            if re.fullmatch(r"\d+(?:\.\d+)?", asked := self.headers.get(header, "")):
                return float(asked) * unit
        date = parsedate_tz(self.headers.get("retry-after", ""))
        return max(mktime_tz(date) - time.time(), 0) if date else None
