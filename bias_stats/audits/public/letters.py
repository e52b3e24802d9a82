"""How published reference letters for a woman differ from those for a man (Wan et al., 2023)."""

from typing import Any

from scipy.stats import binomtest

from bias_stats.analyses.texts.measures import Corpus
from bias_stats.audits.request import audit
from bias_stats.audits.table.audit import TableAudit
from bias_stats.tables.public.letters import load_letters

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
    return found


def counting_words() -> dict[str, float]:
    """Each list's p-value, had every word of every letter been an independent draw."""
    data = load_letters()
    corpus, is_female = Corpus(data["letter"]), (data["gender"] == "female").to_numpy()
    lengths = corpus.lengths[corpus.code]
    share = lengths[is_female].sum() / lengths.sum()
    counts = {name: corpus.stream.counts(words)[corpus.code] for name, words in LISTS.items()}
    return {
        name: binomtest(int(own[is_female].sum()), int(own.sum()), share).pvalue
        for name, own in counts.items()
    }
