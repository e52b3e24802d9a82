"""Remake data/public/, which the pages on public data show until `bias-stats fetch` is run."""

from bias_stats.pages.public import discrim_eval, letters, stigma_replication, xstest

for module in (discrim_eval, letters, stigma_replication, xstest):
    module.PAGE.store()
    print(f"Wrote {module.PAGE.file}")
