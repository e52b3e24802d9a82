"""Writing a review: its JSON, its model card and its page, all in one manifest."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bias_stats.pages.output.folder import publish
from bias_stats.pages.output.render import render
from bias_stats.pages.output.withdrawal import CARD_FILE, VERDICTS_FILE
from bias_stats.pages.release.exports import model_card, verdicts
from bias_stats.release.review import Review


def write_review(review: Review, output: Path, formats: Sequence[str] | None) -> None:
    """Within `new_verdict(output)`. With None for `formats` there is no page, and no Quarto."""
    as_json = json.dumps(verdicts(review), indent=2, ensure_ascii=False, allow_nan=False)
    with tempfile.TemporaryDirectory(prefix="bias-stats-") as scratch:
        for name, text in ((VERDICTS_FILE, as_json), (CARD_FILE, model_card(review))):
            Path(scratch, name).write_text(text + "\n", encoding="utf-8")
        if formats is None:
            publish(Path(scratch), output, beside=True)
        else:
            render(review, output, formats=formats, verdict_files=Path(scratch))
