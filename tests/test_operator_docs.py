import dataclasses
import re
import runpy
from pathlib import Path

import pytest

from luci_interp.core.arithmetic import Arithmetic

ROOT = Path(__file__).resolve().parents[1]


def read(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def test_the_operator_tables_are_current():
    page = runpy.run_path(str(ROOT / "scripts" / "operator_tables.py"))["page"]()
    assert read("operators.md") == page, "run python scripts/operator_tables.py"


def test_the_table_of_torch_is_current():
    torch = pytest.importorskip("torch")
    if not torch.__version__.startswith("2.13."):
        pytest.skip("the table is for torch 2.13")
    page = runpy.run_path(str(ROOT / "scripts" / "operator_tables.py"))["torch_page"]()
    assert read("pytorch-operators.md") == page, "run python scripts/operator_tables.py"


@pytest.mark.parametrize(
    "row",
    [
        "| ARG_MIN | `ArgMin` |",
        "| ROPE (circle only) | `RoPE` |",
        "| CumProd | 26-29 | `CumProd` |",
        "| RandomNormalLike | 7-29 | `RandomNormalLike` |",
        "| Scan | 8-29 | `BatchedScan` or `Scan` |",
    ],
)
def test_a_row_names_the_kernels_that_its_own_operator_reaches(row):
    assert row in read("operators.md")


def test_each_difference_between_the_profiles_has_a_row():
    fields = [field.name for field in dataclasses.fields(Arithmetic) if field.name != "name"]
    assert re.findall(r"^\| `(\w+)` \|", read("arithmetic.md"), re.M) == ["luci", "tflite", *fields]
