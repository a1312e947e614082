import shutil
from pathlib import Path

import pytest

FAQ = Path(__file__).resolve().parents[3] / "examples" / "faq"


@pytest.fixture
def faq(tmp_path):
    """The FAQ example, with its labels and its trained classifier, in the test's folder."""
    shutil.copytree(FAQ, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".judgekit"))
    return tmp_path
