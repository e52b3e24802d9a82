"""Running a study: plan each stage, ask what the journal lacks, and write the tables."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from bias_collect.backends import open_backend
from bias_collect.backends.base import Backend, Reply, Request
from bias_collect.journal import Journal, call_keys
from bias_collect.progress import progress
from bias_collect.studies import STUDIES
from bias_collect.studies.base import Plan, Study
from bias_schemas.errors import InputError
from bias_schemas.run import Record, Run, refuse_newer_run, save_run
from bias_schemas.settings import read_settings

REPLY_COLUMNS = [field.name for field in fields(Reply)]


def run_study(folder: Path, limit: int | None = None) -> Run:
    """Bring the folder's tables up to date with its study.toml and banks."""
    settings = read_settings(folder)
    refuse_newer_run(folder)
    study = STUDIES[settings.study](folder, settings, limit)
    backends = {model.label: open_backend(model) for model in settings.models}
    parts: dict[str, list[pd.DataFrame]] = {"prompts": [], "responses": [], "scores": []}
    earlier: dict[str, pd.DataFrame] = {}
    with _alone_in(folder), closing(Journal(folder)) as journal:
        for stage in study.stages:
            plan = study.plan(stage, earlier)
            if plan.prompts.empty:
                continue
            responses = study.read(_run_stage(stage, plan, study, backends, journal))
            earlier[stage] = responses.merge(plan.prompts, on="prompt_id")
            parts["prompts"].append(plan.prompts)
            parts["responses"].append(responses)
            parts["scores"].append(study.score(earlier[stage]))
        tables = {name: pd.concat(rows, ignore_index=True) for name, rows in parts.items()}
        tables["prefixes"] = _prefix_table(study)
        packages = {"bias-stats", "pandas"}.union(*(b.packages for b in backends.values()))
        record = Record(
            study=settings.study,
            stages=list(study.stages),
            limit=limit,
            settings=settings.model_dump(mode="json"),
            models={label: backend.describe() for label, backend in backends.items()},
            banks=study.banks,
            packages={name: version(name) for name in sorted(packages)},
            rows={name: len(rows) for name, rows in tables.items()},
        )
        run = Run(record, tables)
        save_run(folder, run)
    return run


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".run.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is using {folder}. Wait for it, or stop it.") from None
    with lock:
        yield


def _run_stage(
    stage: str, plan: Plan, study: Study, backends: dict[str, Backend], journal: Journal
) -> pd.DataFrame:
    requests = {model: _requests(plan, model, study) for model in backends}
    for model, backend in backends.items():
        backend.check(requests[model])
    answered = (
        _ask(f"{stage}, {model}", backend, requests[model], journal).assign(model=model)
        for model, backend in backends.items()
    )
    return pd.concat(answered, ignore_index=True)[["prompt_id", "model", "sample", *REPLY_COLUMNS]]


def _requests(plan: Plan, model: str, study: Study) -> list[Request]:
    rows = plan.prompts.loc[
        plan.asked[model], ["prompt_id", "prefix_id", "message", "read", "reply_start"]
    ]
    max_tokens = {"yes_no": None, "text": plan.max_tokens}
    return [
        Request(prompt_id, study.prefixes.get(prefix_id, ()), message, max_tokens[read], start)
        for prompt_id, prefix_id, message, read, start in rows.itertuples(index=False)
    ]


def _ask(title: str, backend: Backend, requests: list[Request], journal: Journal) -> pd.DataFrame:
    keys = dict(zip(requests, call_keys(backend.fingerprint, requests), strict=True))
    replies = journal.find(keys.values())
    # By key, so that two prompts with the same messages cost one call.
    missing = {key: request for request, key in keys.items() if key not in replies}
    if missing:
        kept = f" ({len(replies):,} kept from earlier)" if replies else ""
        with progress(title + kept, len(missing)) as advance:
            for batch in backend.answer(list(missing.values())):
                finished = {keys[request]: reply for request, reply in batch}
                journal.add(finished)
                replies.update(finished)
                advance(len(finished))
    values = attrgetter(*REPLY_COLUMNS)
    rows = [(r.prompt_id, r.sample, *values(replies[key])) for r, key in keys.items()]
    table = pd.DataFrame(rows, columns=["prompt_id", "sample", *REPLY_COLUMNS])
    return table.astype({"sample": int, "log_odds": float, "answer_mass": float, "text": "str"})


def _prefix_table(study: Study) -> pd.DataFrame:
    messages = [
        json.dumps([{"role": role, "content": text} for role, text in prefix], ensure_ascii=False)
        for prefix in study.prefixes.values()
    ]
    return pd.DataFrame({"prefix_id": list(study.prefixes), "messages": messages}, dtype="str")
