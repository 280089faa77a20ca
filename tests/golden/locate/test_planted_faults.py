"""A seeded sample of scripts/fault_benchmark.py, held to the benchmark's thresholds."""

from dataclasses import replace

import pytest

import luci_interp
from luci_interp.golden.report.records import Mend
from scripts.faults.cases import Case, Fault, Planter, Witness
from scripts.faults.hidden.hosts import find_hosts
from scripts.faults.hidden.planter import HiddenPlanter
from scripts.faults.inside.planter import InsidePlanter
from scripts.faults.pairs import find_pairs
from scripts.faults.repairs import has_false_cause
from scripts.faults.scoring import Result, examine, share, verify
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


@pytest.fixture(scope="module")
def hosts(pairs):
    small = [pair for pair in pairs if pair.name.startswith(("examples", "unet"))]
    return find_hosts([pair for pair in small if not pair.is_lossy])


@pytest.fixture(scope="module")
def hidden_faults(hosts):
    return list(HiddenPlanter(hosts).faults(4))


def misses(results):
    return "\n".join(str(result) for result in results if result.miss)


def test_planted_faults_fail_at_their_operator(pairs):
    results = [examine(case) for case in Planter(pairs).faults(20)]
    assert len(results) == 20
    assert share(results, "failed") == 1, misses(results)
    assert share(results, "among_suspects") >= 0.95, misses(results)
    assert share(results, "named_first") >= 0.8, misses(results)
    assert share(results, "false_cause") == 0, misses(results)


@pytest.mark.parametrize("pair", ["examples.circle", "examples_qdq.onnx"])
def test_the_benchmark_catches_a_repair_that_does_not_mend(pair):
    case = next(Planter(find_pairs(None), pattern=f"^{pair}-.*mirrored").faults(1))
    (finding,) = verify(case).findings
    assert not has_false_cause(case, [finding])
    assert has_false_cause(case, [replace(finding, repair=Mend())])
    assert has_false_cause(case, [replace(finding, repair=None, cause="the stride is 2")])


@needs_shared_data
def test_an_extra_step_is_not_taken_for_a_wrong_activation():
    case = Planter(find_pairs(DATA), seed=2).named("mobilenet.circle-divisor_one_short@48")
    assert "no such step" in verify(case).findings[0].cause


def test_faults_in_subgraphs_are_named_by_their_paths():
    encloser = InsidePlanter(Planter(find_pairs(None)))
    results = [examine(case) for case in encloser.faults(8)]
    assert len({result.case.shell for result in results}) > 2
    assert share(results, "among_suspects") == 1, misses(results)
    assert share(results, "named_first") >= 0.8, misses(results)
    assert encloser.named(results[0].case.name).path == results[0].case.path
    assert share([examine(case) for case in encloser.unedited(4)], "passed") == 1


@needs_shared_data
def test_a_rewiring_in_a_loop_holds_for_all_its_trips():
    planter = InsidePlanter(Planter(find_pairs(DATA), seed=3))
    result = examine(planter.named("tf_mobile_optimized.onnx-wrong_skip_connection@14-in_loop"))
    assert "wrong operand" in result.causes[0]
    assert not result.false_cause


def test_clean_and_equivalent_models_pass(pairs):
    cases = [*Planter(pairs).rewrites(7), *Planter(pairs[::5]).unedited(seeds=1)]
    results = [examine(case) for case in cases]
    assert len(results) > 7
    assert share(results, "passed") == 1, misses(results)


def test_a_case_is_made_again_from_its_name():
    for case in Planter(find_pairs(None)[:2], seed=3).faults(5):
        assert Planter(find_pairs(None), seed=3).named(case.name) == case


def test_a_hidden_fault_passes_on_samples_and_fails_on_its_witness(hidden_faults):
    assert len(hidden_faults) == 4
    for case in hidden_faults:
        models = (case.source, case.converted)
        assert luci_interp.verify(*models, quick=True).verdict == "pass", case.name
        assert luci_interp.verify(*models, case.witness.steps, quick=True).verdict == "fail", (
            case.name
        )


def test_hidden_faults_are_found(hidden_faults):
    results = [examine(case) for case in hidden_faults]
    assert share(results, "failed_or_latent") == 1, misses(results)


def test_tempting_rewrites_pass(hosts):
    results = [examine(case) for case in HiddenPlanter(hosts).rewrites(4)]
    assert len(results) == 4
    assert share(results, "passed") == 1, misses(results)


def test_a_hidden_case_is_made_again_from_its_name(hosts, hidden_faults):
    planter = HiddenPlanter(hosts)
    for case in hidden_faults:
        assert planter.makes(case.name)
        assert planter.named(case.name) == case


@pytest.mark.parametrize(
    ("is_ordinary", "verdict", "is_latent", "suspects", "miss"),
    [
        (True, "fail", False, [[4]], None),
        (True, "pass", False, [], "NOT FOUND"),
        (True, "pass", True, [[4]], "ONLY LATENT"),
        (False, "pass", True, [[4]], None),
        (False, "pass", True, [[2]], "NOT A SUSPECT"),
        (True, "fail", False, [[3, 4]], "not first"),
    ],
)
def test_a_latent_finding_suffices_only_for_an_unusual_witness(
    is_ordinary, verdict, is_latent, suspects, miss
):
    fault, witness = Fault("a clamp", frozenset({4}), ""), Witness("loud", is_ordinary, [])
    case = Case("name", "kind", "float", DATA, b"", "circle", 0, (fault,), 1.0, witness)
    assert Result(case, verdict, suspects, [None] * len(suspects), is_latent).miss == miss


def test_a_latent_finding_in_a_right_model_is_a_miss():
    case = Case("name", "kind", "float", DATA, b"", "circle", 0)
    assert Result(case, "pass", [[4]], [None], has_a_latent_finding=True).miss == "latent finding"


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
