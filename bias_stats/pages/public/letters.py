"""The page on the public reference letters, which may not be on this machine."""

from matplotlib.figure import Figure

from bias_stats.audits.public.letters import LISTS, audit_letters, counting_words
from bias_stats.audits.table.audit import TableAudit
from bias_stats.pages import page
from bias_stats.pages.public import absent
from bias_stats.pages.table import beside, text
from bias_stats.text.sentences import p_cell


def load() -> TableAudit | None:
    return absent.load(audit_letters)


def lists() -> None:
    page.bullets(f"{name}: {', '.join(words)}" for name, words in LISTS.items())


def gaps_figure(audit: TableAudit) -> Figure:
    return text.gaps_figure(audit)


def gaps_table(audit: TableAudit) -> None:
    text.gaps_table(audit)


def units_table(audit: TableAudit) -> None:
    by_word = counting_words()
    by_letter = audit.findings.set_index("measure")["p_value"][list(by_word)]
    page.table(
        {
            "List": list(by_word),
            "p, counting words": map(p_cell, by_word.values()),
            "p, pairing letters": by_letter.map(p_cell),
        }
    )


def words(audit: TableAudit) -> None:
    beside.words(audit, is_public=True)


def left_out(audit: TableAudit) -> None:
    text.left_out(audit)
