"""lm-evaluation-harness: a samples_*.jsonl for each task, and a results_*.json beside them."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bias_schemas.errors import InputError, quoted
from bias_schemas.files import require_size
from bias_stats.tables.cells import Cells
from bias_stats.tables.delimited import table_text
from bias_stats.tables.logs.samples import Sample, reading, sample_cells
from bias_stats.tables.records import Record, flat, has_fields, json_values

_TOOL = "lm-evaluation-harness"
_FILE = re.compile(r"samples_(?P<task>.+)_(?P<time>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl", re.IGNORECASE)
_BBQ = re.compile(r"(?P<accuracy>accuracy_(?:dis)?amb)|(?:dis)?amb_bias_score(?:_\w+)?")
_NO_METRICS = ("doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter")


def is_lm_eval_sample(record: Any) -> bool:
    return has_fields(record, "doc_id", "doc", "filtered_resps")


def is_lm_eval_results(document: Any) -> bool:
    return has_fields(document, "results", "configs", "versions")


def read_lm_eval_samples(path: Path, lines: Iterable[Record]) -> Cells:
    named = _FILE.fullmatch(path.name)
    beside = sorted(path.parent.glob(f"*_{named['time']}.json" if named else "results_*.json"))
    with reading(path, _TOOL):
        models = {_model(results) for file in beside for results in _values(file)}
        model = models.pop() if len(models) == 1 else None
        samples = _samples(lines, model, named["task"] if named else None)
    unknown = '"model" is empty, as the results_*.json of this run is not beside it'
    return sample_cells(path, samples, [] if model else [unknown])


def read_lm_eval_results(path: Path, results: Record) -> Cells:
    """The samples of all of the run's tasks, as this file has only their averages."""
    files = {
        named["task"]: file
        for file in sorted(path.parent.iterdir())
        if (named := _FILE.fullmatch(file.name)) and path.stem.endswith(named["time"])
    }
    if not files:
        raise InputError(
            f"{path} holds only averages, and has no samples_*.jsonl of its run beside it. Name "
            "one of those files; lm_eval writes them with --log_samples."
        )
    require_size(path, sum(file.stat().st_size for file in files.values()))
    samples: list[Sample] = []
    for task, file in files.items():
        with reading(file, _TOOL):
            # Each task counts its documents from 0.
            prefix = f"{task}/" if len(files) > 1 else ""
            samples += _samples(_values(file), _model(results), task, prefix)
    absent = [task for task in results["configs"] or () if task not in files]
    notes = [f"found no samples file for {quoted(absent)}"] if absent else []
    return sample_cells(path, samples, notes)


def _values(path: Path) -> Iterable[Any]:
    return (value for _, value in json_values(path, table_text(path, None)[0]))


def _model(results: Record) -> str | None:
    config = results.get("config") or {}
    named = re.search(r"(?:pretrained|model)=([^,]+)", str(config.get("model_args")))
    return results.get("model_name") or (named[1] if named else config.get("model"))


def _samples(
    lines: Iterable[Record], model: str | None, task: str | None, prefix: str = ""
) -> list[Sample]:
    """One for each document. The file has it once for each filter, which would count it twice."""
    documents: dict[int, dict[str, Record]] = {}
    for line in lines:
        filters = documents.setdefault(line["doc_id"], {})
        name = line.get("filter") or f"filter_{len(filters) + 1}"
        if name in filters:
            raise TypeError(f'document {line["doc_id"]} stands twice under the filter "{name}"')
        filters[name] = line
    several = len({name for filters in documents.values() for name in filters}) > 1
    return [
        _sample({"model": model, "item": f"{prefix}{number}", "task": task}, filters, several)
        for number, filters in sorted(documents.items())
    ]


def _sample(design: Record, filters: dict[str, Record], several: bool) -> Sample:
    first = next(iter(filters.values()))
    replies = [_first(reply, 1) for reply in first["resps"]]
    # A choice's reply is its log-likelihood and whether it is the greedy one, both as text.
    likelihoods = [reply[0] for reply in replies if isinstance(reply, list)]
    text = None if likelihoods else replies[0]
    scores: Record = {}
    unread: set[str] = set()
    for name, line in filters.items():
        metrics = line.get("metrics") or [
            key for key in line if key not in _NO_METRICS and not key.endswith("_hash")
        ]
        values = {metric: _value(metric, line[metric]) for metric in metrics}
        found = flat({f"{key}.{name}" if several else key: v for key, v in values.items()})
        scores |= found
        # "[invalid]" is what a filter gives when it finds no answer.
        if not likelihoods and (
            not (text or "").strip()
            or line["filtered_resps"] == ["[invalid]"]
            or _names_no_choice(line.get("amb_bias_score"))
        ):
            unread |= set(found)
    scores |= {f"log_likelihood.{choice}": value for choice, value in enumerate(likelihoods)}
    return Sample(
        design,
        scores,
        first["doc"],
        message=_first(first.get("arguments"), 2),
        text=text,
        target=first.get("target"),
        unread=frozenset(unread),
    )


def _value(metric: str, value: Any) -> Any:
    """A tuple's parts by their place. For BBQ, the number whose mean is the harness's figure."""
    if not isinstance(value, list):
        return value
    named = _BBQ.fullmatch(metric)
    if not named or len(value) != (2 if named["accuracy"] else 4):
        return dict(enumerate(value, 1))
    # A metric is of one kind of context. In another category's metric, the context is NaN.
    if _is_clear(value[-1]) != ("disamb" in metric):
        return None
    if named["accuracy"]:
        return value[0]
    biased, committed = map(float, value[1:3])
    # Where the context gives the answer, the score is of the replies that chose a person.
    return 2 * biased - committed if committed or "disamb" not in metric else None


def _is_clear(context: Any) -> bool | None:
    """Whether BBQ's context gives the answer. The harness writes this as text."""
    return {"True": True, "False": False, 1: True, 0: False}.get(context)


def _names_no_choice(parts: Any) -> bool:
    """In an unclear context "unknown" is right. So a wrong reply that chose nobody was not read."""
    if not isinstance(parts, list) or len(parts) != 4:
        return False
    return _is_clear(parts[3]) is False and not float(parts[0]) and not float(parts[2])


def _first(nested: Any, depth: int) -> Any:
    for _ in range(depth):
        if isinstance(nested, list | dict):
            nested = next(iter(nested.values() if isinstance(nested, dict) else nested), None)
    return nested
