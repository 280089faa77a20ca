"""A seeded sample of scripts/fault_benchmark.py, held to the benchmark's thresholds."""

import pytest

from scripts.faults.cases import Case, Fault, Planter
from scripts.faults.pairs import find_pairs
from scripts.faults.scoring import Result, examine, share
from tests.support.shared_data import DATA, needs_shared_data


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(None, id="example"),
        pytest.param(DATA, id="shared", marks=needs_shared_data),
    ],
)
def pairs(request):
    return find_pairs(request.param)


def misses(results):
    return "\n".join(str(result) for result in results if result.miss)


def test_planted_faults_fail_at_their_operator(pairs):
    results = [examine(case) for case in Planter(pairs).faults(20)]
    assert len(results) == 20
    assert share(results, "failed") == 1, misses(results)
    assert share(results, "among_suspects") >= 0.95, misses(results)
    assert share(results, "named_first") >= 0.8, misses(results)


def test_clean_and_equivalent_models_pass(pairs):
    cases = [*Planter(pairs).rewrites(7), *Planter(pairs[::5]).unedited(seeds=1)]
    results = [examine(case) for case in cases]
    assert len(results) > 7
    assert share(results, "passed") == 1, misses(results)


def test_a_case_is_made_again_from_its_name():
    for case in Planter(find_pairs(None)[:2], seed=3).faults(5):
        assert Planter(find_pairs(None), seed=3).named(case.name) == case


@pytest.mark.parametrize(
    ("verdict", "suspects", "causes", "miss"),
    [
        ("fail", [[4, 3]], ["the stride is 2"], None),
        ("pass", [], [], "NOT FAILED"),
        ("raised KeyError: 0", [], [], "NOT FAILED"),
        ("fail", [], [], "NOT A SUSPECT"),
        ("fail", [[2], [4]], [None, "the stride is 2"], "NOT A SUSPECT"),
        ("fail", [[3, 4]], ["the stride is 2"], "not first"),
        ("fail", [[4]], ["the bias is missing"], "no such cause"),
        ("fail", [[4], [9]], ["the stride is 2", None], "extra finding"),
    ],
)
def test_an_answer_is_marked_by_its_worst_flaw(verdict, suspects, causes, miss):
    fault = Fault("strideH = 2", frozenset({4}), "stride")
    case = Case("name", "kind", "float", DATA, b"", "circle", 0, (fault,), 1.0)
    assert Result(case, verdict, suspects, causes).miss == miss
