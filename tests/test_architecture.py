import ast
from importlib.util import resolve_name

import pytest

from .helpers import ROOT

PACKAGE = ROOT / "imgcompress"
# A module may import from its own subpackage, and from the layers after its own.
LAYERS = [
    {"cli"},
    {"batches"},
    {"tabular"},
    {"api"},
    {"reports"},
    {"palette", "lowrank", "denoising"},
    {"search"},
    {"formats"},
    {"metrics"},
    {"image"},
    {"numeric"},
    {"progress", "record", "units"},
    {"validation"},
    {"errors"},
]


def find_imported_subpackages(source, package):
    module_names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            module_names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            module_names += [f"{base}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in module_names if name.startswith("imgcompress.")}


@pytest.mark.parametrize(
    "statement",
    [
        "import imgcompress.cli.app",
        "from imgcompress import cli",
        "from imgcompress.cli.app import run",
        "from ... import cli",
        "def function():\n    from ...cli.app import run",
    ],
)
def test_every_form_of_import_is_detected(statement):
    assert find_imported_subpackages(statement, "imgcompress.numeric.kmeans") == {"cli"}


@pytest.mark.parametrize("depth", range(len(LAYERS)))
def test_imports_point_down(depth):
    lower_layers = set().union(*LAYERS[depth + 1 :], {"__version__"})
    for name in LAYERS[depth]:
        paths = [*PACKAGE.glob(f"{name}/**/*.py"), *PACKAGE.glob(f"{name}.py")]
        assert paths
        for path in paths:
            package = ".".join(path.relative_to(ROOT).parts[:-1])
            imported = find_imported_subpackages(path.read_bytes(), package)
            assert imported <= lower_layers | {name}, path


def test_every_subpackage_has_a_layer():
    names = {path.stem for path in PACKAGE.iterdir() if path.name[0].isalpha()} - {"py"}
    assert names == set().union(*LAYERS)
