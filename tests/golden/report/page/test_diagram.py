import pytest

from luci_interp.golden.report.neighbourhood import Neighbourhood, Step
from luci_interp.golden.report.page.diagram import draw
from luci_interp.golden.report.page.names import shorten_all


def steps(prefix, *reads):
    return [
        Step(at, f"{prefix}{at}", "[1]", f"{at} Add", "", "neighbour", each)
        for at, each in enumerate(reads)
    ]


def heights(diagram):
    return {box.lines[0]: box.y for box in diagram.tensors}


def test_counterparts_share_a_row_though_the_branches_run_in_another_order():
    source = steps("s", (), (0,), (1,), (0,), (2, 3))
    converted = steps("c", (), (0,), (0,), (1, 2))
    diagram = draw(Neighbourhood(source, converted, {0: 0, 1: 3, 2: 2}, 3, 4))
    y = heights(diagram)
    assert [y[name] for name in ("c0", "c1", "c2", "c3")] == [y[f"s{at}"] for at in (0, 3, 2, 4)]
    assert all(y[f"s{each}"] < y[step.tensor_name] for step in source for each in step.reads)
    assert len({(box.x, box.y) for box in diagram.tensors}) == 9
    assert [join.label for join in diagram.joins] == ["agrees"] * 3 + ["first to differ"]
    assert {box.lines[0] for box in diagram.tensors if box.kind == "fail"} == {"s4", "c3"}


def test_a_tensor_without_a_counterpart_is_still_marked():
    diagram = draw(Neighbourhood([], steps("c", (), (0,)), {}, 1, None))
    assert [join.label for join in diagram.joins] == ["no counterpart"]
    assert [box.kind for box in diagram.tensors] == ["", "fail"]


@pytest.mark.parametrize(
    "names",
    [
        [f"/encoder/layer.{at}/attention/self/query/MatMul_output_0" for at in range(12)],
        [f"/{a}/Relu_output_0_{b}Linear_Output" for a in "xy" for b in ("Quantize", "Dequantize")],
        ["a" * 40 + middle + "a" * 40 + end + "a" * 40 for middle in "xy" for end in "xy"],
        ["a" * 50, "a" * 51, "\n", "\\n", ""],
    ],
)
def test_shortened_names_stay_distinct(names):
    short = shorten_all(names, 28)
    assert len(set(short.values())) == len(names)
    assert all(len(text) <= 28 and text.isprintable() for text in short.values())


def test_a_shortened_name_shows_what_tells_it_apart():
    names = [f"/encoder/layer.{at}/attention/self/query/MatMul_output_0" for at in (3, 4)]
    assert "r.3/att" in shorten_all(names, 28)[names[0]]
    assert shorten_all(["relu"], 28) == {"relu": "relu"}
    assert len(shorten_all(["层" * 20], 28)["层" * 20]) <= 14
