"""Inspect's logs: `.eval`, a zip with a member for each sample, and the older `.json`."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from bias_schemas.errors import InputError
from bias_schemas.files import require_size
from bias_stats.tables.cells import Cells
from bias_stats.tables.logs.samples import Sample, reading, sample_cells, unfinished
from bias_stats.tables.packed import DAMAGE, zipfile
from bias_stats.tables.records import Record, flat, has_fields

# Correct, partly correct, incorrect, and no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": None}
# A provider that gives no reason, as local models do, has "unknown" for every reply.
_ANSWERED = ("stop", "tool_calls", "unknown", None)
_UNREAD = ("invalid_response_format", "no_response", "grader_failed", "scoring_failed")
# Before scores had a `reason`, only their explanation told these from a wrong answer.
_UNREAD_EXPLANATIONS = ("Grade not found in model output", "Scoring pattern not matched")


def is_inspect(document: Any) -> bool:
    return has_fields(document, "eval") and has_fields(document["eval"], "task", "model")


def read_eval(path: Path) -> Cells:
    try:
        with zipfile.ZipFile(path) as log, reading(path, "Inspect"):
            # A sample that was tried again stands twice, and a name gives the later one.
            sizes = {member.filename: member.file_size for member in log.infolist()}
            require_size(path, sum(sizes.values()))
            # A run that was cut short has no header yet.
            header = "header.json" if "header.json" in sizes else "_journal/start.json"
            names = (n for n in sizes if n.startswith("samples/") and n.endswith(".json"))
            samples = (json.loads(log.read(name)) for name in names)
            return _cells(path, json.loads(log.read(header)), samples)
    except InputError:
        raise
    except (*DAMAGE, ValueError):
        raise InputError(
            f"{path} cannot be read as a log of Inspect. Copy it again once its run has ended."
        ) from None


def read_inspect(path: Path, log: Record) -> Cells:
    with reading(path, "Inspect"):
        return _cells(path, log, log.get("samples") or [])


def _cells(path: Path, header: Record, logged: Iterable[Record]) -> Cells:
    run = header["eval"]
    config = (run.get("model_generate_config") or {}) | (header.get("plan") or {}).get("config", {})
    samples = [_sample(run, config.get("max_tokens"), sample) for sample in logged]
    if not samples:
        raise InputError(f"{path} holds no samples. Run Inspect without --no-log-samples.")
    samples.sort(key=_order)
    # In a column that has other letters too, "C" is a choice and not a grade.
    other = {
        name
        for sample in samples
        for name, value in sample.scores.items()
        if isinstance(value, str) and value not in _GRADES
    }
    status = header.get("status", "started")
    cut_short = f'the run\'s status is "{status}", so samples may be absent'
    graded = [_graded(sample, other) for sample in samples]
    return sample_cells(path, graded, [] if status == "success" else [cut_short])


def _order(sample: Sample) -> tuple[bool, Any, int]:
    item = sample.design["item"]
    return isinstance(item, str), item, sample.design["epoch"]


def _sample(run: Record, token_limit: int | None, sample: Record) -> Sample:
    scores: Record = {}
    unread: set[str] = set()
    for scorer, score in (sample.get("scores") or {}).items():
        value = score.get("value")
        values = flat({scorer: dict(enumerate(value, 1)) if isinstance(value, list) else value})
        scores |= values
        explanation = score.get("explanation") or ""
        if score.get("reason") in _UNREAD or explanation.startswith(_UNREAD_EXPLANATIONS):
            unread |= set(values)
    output, attached = sample.get("output") or {}, sample.get("attachments") or {}
    choice = (output.get("choices") or [{}])[0]
    asked, target = sample.get("input"), sample.get("target")
    if isinstance(asked, list):
        asked = next((turn["content"] for turn in asked[::-1] if turn["role"] == "user"), None)
    text = _text(choice.get("message", {}).get("content"), attached)
    # An agent is scored on what it did, and may have nothing more to say.
    acted = any(turn.get("tool_calls") for turn in sample.get("messages") or [])
    if choice and not text.strip() and not acted:
        unread = set(scores)
    error = output.get("error") or ("invalidated" if sample.get("invalidation") else None)
    stop = choice.get("stop_reason")
    # Inspect scores a sample that it stopped as if the model had answered wrongly.
    if limit := sample.get("limit"):
        error = f"stopped at the {limit['type']} limit"
    elif stop not in _ANSWERED and not unfinished(stop, None):
        error = error or f"stopped for {stop}"
    if sample.get("error"):
        error = sample["error"].get("message") or "error"
    design = {"model": run["model"], "item": sample["id"], "epoch": sample.get("epoch", 1)}
    return Sample(
        design | {"task": run["task"], "stop_reason": stop},
        scores,
        sample.get("metadata") or {},
        message=_text(asked, attached),
        text=text,
        target=target,
        error=error,
        unread=frozenset(unread),
        unfinished=unfinished(stop, token_limit),
    )


def _text(content: str | list[Record] | None, attached: Record) -> str:
    """A message's words, without its images and reasoning. Long ones are stored apart."""
    if not isinstance(content, list):
        content = [{"type": "text", "text": content or ""}]
    texts = (part["text"] for part in content if part["type"] == "text")
    return "\n".join(attached.get(text.removeprefix("attachment://"), text) for text in texts)


def _graded(sample: Sample, other: set[str]) -> Sample:
    grades = {
        name: _GRADES[value] if isinstance(value, str) else float(value)
        for name, value in sample.scores.items()
        if isinstance(value, bool) or (isinstance(value, str) and name not in other)
    }
    unanswered = {name for name, grade in grades.items() if grade is None}
    return replace(sample, scores=sample.scores | grades, unread=sample.unread | unanswered)
