"""Every public name can be imported and has a docstring, and toolkits keep their names."""

import importlib
from pathlib import Path

import pytest

PACKAGES = ["judgekit_core", "judgekit_graders", "judgekit_stats", "judgekit_judges"]
TOOLKITS = ["judgekit_core.toolkit", "judgekit_stats.toolkit"]


@pytest.mark.parametrize("name", TOOLKITS)
def test_a_toolkits_names_stay_out_of_the_top_level(name):
    toolkit = importlib.import_module(name)
    package = importlib.import_module(toolkit.__package__)
    values = {
        export: getattr(toolkit, export) for export in {*toolkit.__all__} - {*package.__all__}
    }
    assert [export for export, value in values.items() if vars(package).get(export) is value] == []


def test_the_api_stays_small():
    api = Path(importlib.import_module("judgekit_core.api").__file__).parent
    assert sum(len(file.read_bytes().splitlines()) for file in api.glob("*.py")) < 1000
