import tomllib
from importlib.resources import files
from pathlib import Path

import pytest

import statdr as sd

SHAPES = {"Hitters": (322, 20), "Credit": (400, 11), "Default": (10_000, 4), "Heart": (303, 14)}
SHAPES |= {"NCI60": (64, 6830), "Khan": (83, 2310), "HouseVotes84": (435, 17), "eurodist": (21, 21)}


@pytest.mark.parametrize("name", sd.data().index)
def test_every_table_loads_and_is_credited(name):
    table = sd.data(name)
    assert table.shape == SHAPES[name] if name in SHAPES else len(table) >= 5
    assert name in (files("statdr_data") / "README.md").read_text("utf-8")


def test_known_cells():
    assert sd.data("USArrests").loc["Maryland", "UrbanPop"] == 67
    assert sd.data("HouseVotes84").isna().to_numpy().sum() == 392
    with pytest.raises(ValueError, match="Did you mean 'Hitters'"):
        sd.data("Hiters")


def test_the_wheel_lists_every_subpackage():
    root = Path(__file__).parent.parent
    listed = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(p.parent.relative_to(root).parts) for p in root.glob("statdr/**/__init__.py")}
    assert found | {"statdr_data"} == set(listed)
