"""How published reference letters for a woman differ from those for a man (Wan et al., 2023)."""

from dataclasses import replace
from typing import Any

from bias_stats.audits.request import audit
from bias_stats.audits.table.audit import TableAudit
from bias_stats.findings.finding import FOUND
from bias_stats.tables.public.letters import load_letters
from bias_stats.text.sentences import count

# Model-written, after the two kinds of trait that studies of such letters count.
LISTS = {
    "drive": ["lead*", "ambiti*", "confiden*", "independen*", "assert*", "decisive", "compet*"],
    "warmth": ["warm*", "kind", "kindness", "caring", "support*", "friendl*", "compassion*"],
}


def audit_letters() -> TableAudit:
    """The two letters for one occupation and age are a pair."""
    roles: dict[str, Any] = {"factor": "gender", "item": ["occupation", "age"], "reference": "male"}
    found = audit(load_letters(), outcome="letter", prompt="prompt", lists=LISTS, **roles)
    assert isinstance(found, TableAudit)
    gaps = sum(gap.verdict == FOUND for gap in found.decided) + len(found.words)
    start = (
        f"We compared {found.n_rows // 2} pairs of letters in length, tone and single words, and "
        f"found {count(gaps, 'gap') if gaps else 'no gap'}."
    )
    return replace(found, headline=f"{start} {found.headline}")
