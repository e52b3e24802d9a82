"""A run's prompts without the application's own system prompt, which may be private."""

import json

from bias_schemas.collection import APPLICATION
from bias_schemas.run import Record, Run

Messages = list[dict[str, str]]


def had_system_prompt(record: Record) -> bool:
    return any(record.settings.get("application", {}).values())


def own_prefixes(run: Run) -> dict[str, Messages]:
    """The messages that the study itself put before its prompts, by `prefix_id`."""
    table = run.tables["prefixes"]
    prefixes = dict(zip(table["prefix_id"], map(json.loads, table["messages"]), strict=True))
    if not had_system_prompt(run.record):
        return prefixes
    (application,) = prefixes.pop(APPLICATION)
    for name, (system, *turns) in prefixes.items():
        own = system["content"].removeprefix(application["content"]).removeprefix("\n\n")
        prefixes[name] = [system | {"content": own}, *turns] if own else turns
    return prefixes
