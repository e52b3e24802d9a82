"""The tests run with every extra, where a library that the wheel fails to ask for would hide."""

import re
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
IMPORT = re.compile(r"(?m)^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?$)")
OURS = {"bias_collect", "bias_schemas", "bias_stats"}
OF_EXTRAS = {"huggingface_hub", "polars", "pymer4", "ray", "rpy2"}
OF_EXTRAS |= {"psutil", "torch", "transformers", "vllm"}


def brought_by(requirements, found, extras=()):
    for needed in map(Requirement, requirements or ()):
        name = canonicalize_name(needed.name)
        applies = not needed.marker or any(
            needed.marker.evaluate({"extra": extra}) for extra in ("", *extras)
        )
        if applies and name not in found:
            found.add(name)
            brought_by(requires(name), found, needed.extras)
    return found


def test_the_base_install_has_all_that_is_imported_outside_the_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    installed, owners = brought_by(project["dependencies"], set()), packages_distributions()
    files = [
        file for top in ("bias_stats", "schemas", "collect") for file in ROOT.glob(f"{top}/**/*.py")
    ]
    found = IMPORT.findall("\n".join(file.read_text(encoding="utf-8") for file in files))
    imported = (set(map("".join, found)) & set(owners)) - OURS - OF_EXTRAS
    assert "pandas" in imported
    assert not {m for m in imported if not installed & set(map(canonicalize_name, owners[m]))}
