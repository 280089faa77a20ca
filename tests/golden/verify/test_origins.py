"""Findings in ONNX models with the metadata that `torch.onnx.export` writes. They need no torch."""

import onnx
import pytest

import luci_interp as luci
from luci_interp.loaders.origins import origin_in

TRACE = """\
File "/home/me/net.py", line 30, in forward
    return self.head(x)
  File "C:\\Users\\me\\head.py", line 7, in forward
    return self.act(x) if "<b>" else None
  File "/usr/lib/python3/dist-packages/torch/nn/modules/activation.py", line 922, in forward
    return F.leaky_relu(input, self.negative_slope, self.inplace)"""


def model(slope, has_metadata):
    proto = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]> g (float[8] x) => (float[8] y)'
        f"{{ [first] t = Sin(x) [second] y = LeakyRelu<alpha={slope}>(t) }}"
    )
    notes = {"name_scopes": "['', 'head', 'head.act', 'leaky_relu']", "stack_trace": TRACE}
    for key, value in notes.items() if has_metadata else ():
        proto.graph.node[1].metadata_props.add(key=f"pkg.torch.onnx.{key}", value=value)
    return proto


@pytest.mark.parametrize("is_in_source", [True, False])
def test_a_finding_has_the_exporters_module_and_line(is_in_source, tmp_path):
    page = tmp_path / "report.html"
    report = luci.verify(model(0.1, is_in_source), model(0.3, not is_in_source), html=page)
    assert (report.findings[0].module, report.findings[0].source_line) == ("head.act", "head.py:7")
    assert 'From: module head.act, head.py:7\n    return self.act(x) if "<b>"' in str(report)
    assert all(part in page.read_text() for part in ("head.act", "head.py:7", "&lt;b&gt;"))


def test_without_metadata_a_finding_has_neither():
    (finding,) = luci.verify(model(0.1, False), model(0.3, False)).findings
    assert (finding.module, finding.source_line, finding.source_text) == (None, None, None)


def test_a_folder_called_torch_may_hold_the_users_code():
    trace = 'File "/home/me/torch/net.py", line 3, in forward\n    y = x'
    assert origin_in("a", trace) == ("a", "net.py:3", "y = x")
