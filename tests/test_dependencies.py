"""What the package imports is what it declares."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
NEVER_IMPORTED = {"tzdata"}  # `zoneinfo` reads it where the system has no time zones, as on Windows
BY_EXTRA = {"distributed": "dask"}  # dask[distributed]


def normal(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def imported_modules():
    for path in [CHECKOUT / "app.py", *CHECKOUT.glob("pages/*.py"), *CHECKOUT.glob("mobility/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


@pytest.mark.slow
def test_every_import_is_declared_and_every_dependency_is_imported():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    optional = (each for extra in project["optional-dependencies"].values() for each in extra)
    declared = {normal(re.match(r"[\w.-]+", each)[0]) for each in (*project["dependencies"], *optional)}

    modules = {name.partition(".")[0] for name in imported_modules()} - {"mobility", *sys.stdlib_module_names}
    providers = packages_distributions()
    used = {normal(BY_EXTRA.get(module) or providers.get(module, [module])[0]) for module in modules}
    assert used == declared - NEVER_IMPORTED
