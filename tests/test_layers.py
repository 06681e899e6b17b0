"""Imports go one way, and the light parts stay light."""

import ast
import subprocess
import sys

import pytest

from tests.support.processes import ROOT


def imports_of(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from (getattr(node, "module", alias.name).partition(".")[0] for alias in node.names)


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("vino_core", {"server", "vino_client", "fastapi", "starlette", "redis"}),
        ("vino_client", {"server", "vino_core"}),
        ("server", {"torch", "torchvision"}),
    ],
)
def test_a_package_keeps_to_its_layer(package, forbidden):
    assert forbidden.isdisjoint(imports_of(package))


@pytest.mark.parametrize(
    ("modules", "unloaded"),
    [
        ("vino_client", "torch"),
        ("server.cli", "numpy"),
        ("server.serving", "torch"),
        ("server.cli, server.serving, vino_core.model", "vino_core.training"),
    ],
)
def test_importing_does_not_load(modules, unloaded):
    assert (
        subprocess.run([sys.executable, "-c", f"import sys, {modules}; exit({unloaded!r} in sys.modules)"]).returncode
        == 0
    )
