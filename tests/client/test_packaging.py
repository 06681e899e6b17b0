import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from tests.support.processes import ROOT

CLIENT, WHOLE = (tomllib.loads((f / "pyproject.toml").read_text())["project"] for f in (ROOT / "vino_client", ROOT))


def test_the_client_is_released_with_the_whole():
    assert (CLIENT["version"], CLIENT["requires-python"]) == (WHOLE["version"], WHOLE["requires-python"])


@pytest.mark.parametrize(("files", "extra"), [("*.py", []), ("**/*.py", CLIENT["optional-dependencies"]["large"])])
def test_the_client_requires_just_what_it_imports(files, extra):
    nodes = [node for file in (ROOT / "vino_client").glob(files) for node in ast.walk(ast.parse(file.read_text()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    foreign = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"vino_client"}
    distributions = packages_distributions()
    required = {requirement.partition(">")[0] for requirement in CLIENT["dependencies"] + extra}
    assert {distributions[module][0].lower() for module in foreign} == required
