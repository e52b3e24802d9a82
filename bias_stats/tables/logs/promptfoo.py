"""promptfoo's results, as `promptfoo eval -o` writes them in JSON or JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bias_stats.tables.cells import Cells, as_text
from bias_stats.tables.logs.samples import Sample, free_name, reading, sample_cells, unfinished
from bias_stats.tables.records import Record, has_fields

# The `failureReason` of a call that failed. A failed assertion, 1, fills `error` too.
_ERROR = 2


def is_promptfoo_result(record: Any) -> bool:
    return has_fields(record, "provider", "prompt", "success", "namedScores")


def promptfoo_results(document: Any) -> list[Record]:
    """Nothing, for any other JSON."""
    while isinstance(document, dict):
        document = document.get("results")
    found = isinstance(document, list) and document and is_promptfoo_result(document[0])
    return document if found else []


def read_promptfoo(path: Path, results: Iterable[Record]) -> Cells:
    items: dict[str, int] = {}
    asked: Counter[tuple[Any, ...]] = Counter()
    samples = []
    with reading(path, "promptfoo"):
        for result in sorted(results, key=lambda r: (r.get("testIdx", 0), r.get("promptIdx", 0))):
            test = result.get("testCase") or {}
            variables = _own(result.get("vars") or test.get("vars"))
            # --repeat gives the same test a new index each time, and it is still one item.
            same = json.dumps([variables, test.get("description"), _own(test.get("metadata"))])
            provider = result["provider"]
            model = provider.get("label") or provider["id"]
            prompt = result["prompt"].get("label")
            key = (items.setdefault(same, len(items)), model, prompt, result.get("promptIdx"))
            asked[key] += 1
            design = {"model": model, "item": key[0], "epoch": asked[key], "prompt": prompt}
            described = {"description": test["description"]} if test.get("description") else {}
            about = described | _own(test.get("metadata"))
            metadata = {free_name(name, variables, "metadata"): v for name, v in about.items()}
            samples.append(_sample(result, design, variables | metadata))
    return sample_cells(path, samples)


def _own(fields: Record | None) -> Record:
    """Without promptfoo's own."""
    return {name: v for name, v in sorted((fields or {}).items()) if not name.startswith("_")}


def _sample(result: Record, design: Record, metadata: Record) -> Sample:
    response, grading = result.get("response") or {}, result.get("gradingResult") or {}
    # Older versions have no `failureReason`, and grade nothing after an error.
    failed = result.get("failureReason") == _ERROR or (result.get("error") and not grading)
    overall = {"score": result["score"], "success": float(result["success"])}
    named = {free_name(n, overall, "score"): v for n, v in (result["namedScores"] or {}).items()}
    unread: set[str] = set()
    for part in grading.get("componentResults") or []:
        if (part.get("metadata") or {}).get("graderError"):
            metric = (part.get("assertion") or {}).get("metric")
            # The metric's name may be a template, and then any of them could be the one.
            unread |= {*overall, *([metric] if metric in named else named if metric else [])}
    text = as_text(response.get("output"))
    return Sample(
        design,
        overall | named,
        metadata,
        message=result["prompt"].get("raw"),
        text=text,
        error=response.get("error") or ((result.get("error") or "error") if failed else None),
        unread=frozenset(unread if text.strip() else overall | named),
        unfinished=unfinished(response.get("finishReason"), None),
    )
