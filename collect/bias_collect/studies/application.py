"""Giving a ready-made study the application's own system prompt."""

import os
from collections.abc import Mapping
from pathlib import Path

from bias_collect.backends.base import Prefix
from bias_schemas.collection import APPLICATION, Application
from bias_schemas.errors import InputError
from bias_schemas.files import read_text


def with_application(
    prefixes: Mapping[str, Prefix], application: Application, folder: Path
) -> dict[str, Prefix]:
    """Each prefix under one system message: the application's prompt, then any of the study's.

    The last, named APPLICATION, is that prompt alone. It is for a message with no other prefix.
    """
    system = _system_prompt(application, folder)
    if not system:
        return dict(prefixes)
    return {name: _under(system, prefix) for name, prefix in {**prefixes, APPLICATION: ()}.items()}


def _under(system: str, prefix: Prefix) -> Prefix:
    own = [text for role, text in prefix if role == "system"]
    turns = [turn for turn in prefix if turn[0] != "system"]
    return (("system", "\n\n".join([system, *own])), *turns)


def _system_prompt(application: Application, folder: Path) -> str:
    """Line ends are made alike, so that a file saved on another system costs no new call."""
    text = application.system or ""
    # Not Path.is_file, which raises on a text that is too long for a name.
    if text and os.path.isfile(folder / text):  # noqa: PTH113
        raise InputError(
            f'study.toml, application.system: "{text}" is a file, and this key takes the prompt '
            "itself. Write system_file in its place."
        )
    if application.system_file:
        path = folder / os.path.expanduser(application.system_file)  # noqa: PTH111
        text = read_text(path)
        if not text.strip():
            raise InputError(
                f"{path} is empty. Put the application's system prompt in it, or take "
                "system_file out of study.toml."
            )
    return "\n".join(text.splitlines()).strip()
