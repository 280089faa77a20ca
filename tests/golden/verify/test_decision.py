import pytest

from luci_interp.golden.verify.decision import Grounds, decide

LOSSY = {"rests_on_layers": True}


@pytest.mark.parametrize(
    ("grounds", "verdict", "doubt"),
    [
        ({}, "pass", None),
        ({"outputs_fail": True}, "fail", None),
        ({"outputs_fail": True, "outputs_doubt": "random", "is_static": True}, "fail", None),
        ({"outputs_fail": True, "undefined": "divides by 0"}, "inconclusive", "divides by 0"),
        ({"outputs_doubt": "random"}, "inconclusive", "random"),
        ({"layers_fail": True}, "pass", None),
        ({"layers_obstacle": "none"}, "pass", None),
        (LOSSY, "pass", None),
        (LOSSY | {"layers_fail": True, "other_doubt": "clipped"}, "fail", None),
        (LOSSY | {"layers_fail": True, "outputs_doubt": "random"}, "inconclusive", "random"),
        (LOSSY | {"layers_obstacle": "none"}, "inconclusive", "none"),
        ({"other_doubt": "uniform"}, "inconclusive", "uniform"),
        ({"is_static": True}, "inconclusive", "nothing that was compared varies between samples"),
        ({"is_static": True, "is_saturated": True}, "pass", None),
    ],
)
def test_evidence_gives_its_verdict(grounds, verdict, doubt):
    assert decide(Grounds(**grounds))[:2] == (verdict, doubt)


def test_a_pass_over_saturated_outputs_says_so():
    assert "saturated" in decide(Grounds(is_static=True, is_saturated=True)).warning
