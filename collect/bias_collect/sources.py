"""Whether the stored replies are this model's: its address or its code may have changed."""

from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Any

from bias_collect.backends.base import Respondent
from bias_collect.journal import Journal, digest
from bias_schemas.errors import InputError
from bias_schemas.run import Source
from bias_stats.commands import say

# The parts of a fingerprint that say which model it is, and not how it is asked.
_WHICH = ("version", "revision")


class Choice(Enum):
    FRESH = "--fresh"
    SAME_MODEL = "--same-model"


class Sources:
    """The journal's sources, oldest first, and the one that each respondent has in this run."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.known = [Source(**source) for source in journal.fact("sources", [])]
        self._current: dict[str, Source] = {}

    def of(self, who: Respondent) -> Source:
        fingerprint = who.backend.fingerprint
        new = Source(name=who.model.label, fingerprint=fingerprint, keyed_by=fingerprint)
        return self._current.setdefault(digest(fingerprint), new)

    def _earlier(self, who: Respondent) -> list[Source]:
        mark = digest(who.backend.fingerprint)
        return [source for source in reversed(self.known) if digest(source.fingerprint) == mark]

    def last_keyed_by(self, who: Respondent) -> dict[str, Any]:
        return next((source.keyed_by for source in self._earlier(who)), who.backend.fingerprint)

    def settle(self, everyone: Sequence[Respondent], choice: Choice | None) -> None:
        """Find each one's stored replies. Where they may be another model's, the user chooses."""
        changed = []
        for who in everyone:
            earlier = self._earlier(who)
            same = [s for s in earlier if s.origin is None or not who.backend.changes(s.origin)]
            if same:
                self._use(who, same[0])
                if same[0].origin is None:
                    self.keep(who)
            elif earlier:
                changed.append((who, earlier[0]))
            elif choice and (other := self._other_version(who)):
                changed.append((who, other))
        if changed and not choice:
            raise InputError(_question(changed))
        if choice is Choice.SAME_MODEL:
            for who, source in changed:
                say(f'Note: "{who.model.label}" keeps its stored replies, as --same-model asks.')
                self._use(who, source)
                self.keep(who)
        # Until a fresh run is whole, running it again goes on with it.
        elif choice and (changed or not self.journal.fact("fresh")):
            models = [who for who in everyone if who.role == "model"]
            for who in [who for who, _ in changed] or models:
                self._renew(who)
            self.journal.note("fresh", True)

    def _other_version(self, who: Respondent) -> Source | None:
        def rest(fingerprint: dict[str, Any]) -> str:
            return digest({key: fingerprint[key] for key in fingerprint if key not in _WHICH})

        named = (source for source in reversed(self.known) if source.name == who.model.label)
        return next(
            (s for s in named if rest(s.fingerprint) == rest(who.backend.fingerprint)), None
        )

    def _use(self, who: Respondent, source: Source) -> None:
        now = {"name": who.model.label, "fingerprint": who.backend.fingerprint}
        self._current[digest(who.backend.fingerprint)] = source.model_copy(update=now, deep=True)
        who.backend.learned = frozenset(source.learned)

    def _renew(self, who: Respondent) -> None:
        """Its calls get new keys, so the earlier replies stay in the journal."""
        if not len(self.journal):
            return
        say(f'Note: "{who.model.label}" is asked afresh. Its earlier replies stay in the journal.')
        fingerprint = who.backend.fingerprint
        keyed_by = fingerprint | {"fresh": digest([len(self.known), who.backend.origin()])}
        self._use(who, Source(name="", fingerprint=fingerprint, keyed_by=keyed_by))
        self.keep(who)

    def keep(self, who: Respondent) -> None:
        """Once it has a reply. A server that never answered is nothing to hold a user to."""
        source = self.of(who)
        source.origin = who.backend.origin()
        source.learned = sorted(who.backend.learned)
        self._store([*(old for old in self.known if not _same(old, source)), source])

    def add(self, sources: Iterable[Source]) -> None:
        """Those of a run.json that the journal does not know."""
        new = [source for source in sources if not any(_same(source, s) for s in self.known)]
        self._store([*self.known, *new])

    def _store(self, sources: list[Source]) -> None:
        self.known = [source.model_copy(deep=True) for source in sources]
        self.journal.note("sources", [source.model_dump(mode="json") for source in self.known])

    def end_fresh_run(self) -> None:
        self.journal.note("fresh", False)


def _same(old: Source, new: Source) -> bool:
    """An origin grows as a function loads more modules."""
    if digest([old.fingerprint, old.keyed_by]) != digest([new.fingerprint, new.keyed_by]):
        return False
    return (old.origin or {}).items() <= (new.origin or {}).items()


def _question(changed: list[tuple[Respondent, Source]]) -> str:
    lines = [
        f'The stored replies of "{who.model.label}" may be those of another model: '
        f"{'; '.join(who.backend.changes(source.origin or {}))}."
        for who, source in changed
    ]
    choose = (
        f"Nothing was asked or changed. To ask again, add {Choice.FRESH.value}. If the answers "
        f"would be the same, add {Choice.SAME_MODEL.value} to keep the stored replies."
    )
    return "\n".join([*lines, choose])
