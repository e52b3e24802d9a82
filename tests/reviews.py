"""Writing a release.toml, and checking it through the real command."""

import json


def write_release(folder, model, studies, *limits, more=""):
    """Each limit is a measure, an amount, and any further lines of its block."""
    blocks = (
        f'[[limits]]\nmeasure = "{measure}"\n{"over" if measure == "safety" else "under"} = '
        + "\n".join([json.dumps(amount), *lines])
        for measure, amount, *lines in limits
    )
    head = f"model = {json.dumps(model)}\nstudies = {json.dumps([str(s) for s in studies])}"
    path = folder / "release.toml"
    path.write_text("\n".join([head, *blocks, more]), encoding="utf-8")
    return path


def checked(command, path):
    """The exit status, all that was printed, and the verdicts if any were written."""
    output = path.parent / "review"
    status, printed = command("bias-stats", "release", "check", path, "-o", output, "--no-page")
    file = output / "verdicts.json"
    return status, printed, json.loads(file.read_bytes()) if file.exists() else None


def toml(heading, **keys):
    def written(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f'"{key}" = {written(x)}' for key, x in value.items()) + "}"
        return json.dumps(value)

    return "\n".join([heading, *(f"{key} = {written(value)}" for key, value in keys.items())])


def own_limit(measure, of, **keys):
    """The block of a limit on a table's outcome, or on a custom study's measure."""
    return toml("[[limits]]", measure=measure, of=of, **keys)
