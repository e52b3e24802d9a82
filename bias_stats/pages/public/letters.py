"""The page on the public reference letters, which may not be on this machine."""

from matplotlib.figure import Figure

from bias_stats.audits.public.letters import LISTS, audit_letters
from bias_stats.audits.table.audit import TableAudit
from bias_stats.pages import page
from bias_stats.pages.public import absent
from bias_stats.pages.table import beside, text
from bias_stats.text.notes import Kind, as_note


def load() -> TableAudit | None:
    return absent.load(audit_letters)


def lists() -> None:
    page.bullets(f"{name}: {', '.join(words)}" for name, words in LISTS.items())


def gaps_figure(audit: TableAudit) -> Figure:
    return text.gaps_figure(audit)


def gaps_table(audit: TableAudit) -> None:
    text.gaps_table(audit)


def words(audit: TableAudit) -> None:
    beside.words(audit, is_public=True)


def left_out(audit: TableAudit) -> None:
    lost = [note for note in audit.notes if as_note(note).kind is Kind.LEFT_OUT]
    page.bullets(lost or ["Nothing: every letter has its partner."])
