"""Makes Python import this checkout's code where an editable install names another tree of the same project.

agentic-loop puts this folder on PYTHONPATH in its private repositories. trees.json beside it names the trees.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import sys
from importlib.machinery import ModuleSpec

HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(HERE, "trees.json"), encoding="utf-8") as file:
    TREES: dict[str, str] = json.load(file)


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


def moved(path: str) -> str | None:
    """The counterpart of a path in another tree. An environment that lives there is not part of that tree."""
    real = os.path.realpath(path)
    environments = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]
    if any(is_inside(real, folder) for folder in [TREES["own"], TREES["own"] + ".own", *environments]):
        return None
    if "site-packages" in real.split(os.sep):
        return None
    if real.startswith(TREES["siblings"]):
        inside = real[len(TREES["siblings"]) :].partition(os.sep)[2]
    elif is_inside(real, TREES["users"]):
        inside = os.path.relpath(real, TREES["users"])
    else:
        return None
    return os.path.normpath(os.path.join(TREES["own"], inside))


class Redirection:
    """Corrects what the import hooks of editable installs find. Those that use sys.path are corrected below."""

    def find_spec(self, name: str, path: list[str] | None = None, target: None = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]  # type: ignore[arg-type]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next((spec for spec in specs if spec is not None), None)
        if spec is None or not spec.has_location or spec.origin is None:
            return spec
        origin = moved(spec.origin)
        # A script that is run from the user's tree, such as a hook, keeps its own modules.
        if origin is None or (sys.path and moved(sys.path[0]) and is_script(sys.path[0])):
            return spec
        if not os.path.exists(origin):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return importlib.util.spec_from_file_location(name, origin)


def is_script(folder: str) -> bool:
    script = getattr(sys, "argv", [""])[0]
    return os.path.dirname(os.path.realpath(script)) == os.path.realpath(folder)


def run_the_hidden_sitecustomize() -> None:
    """This module stands in front of any other of its name, which must still run."""
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours


sys.path[:] = [moved(entry) or entry for entry in sys.path if os.path.abspath(entry) != HERE]
sys.meta_path.insert(0, Redirection())  # type: ignore[arg-type]
run_the_hidden_sitecustomize()
