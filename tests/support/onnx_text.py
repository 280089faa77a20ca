"""Models written in ONNX's text syntax, which suits subgraphs and functions."""

from onnx import parser

import luci_interp as luci

IMPORTS = '"local": 1, "ai.onnx.preview": 1'


def parse(text, opset=21):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, {IMPORTS}]> {text}')


def function(text, opset=21, header=""):
    """A function of the domain "local", to append to a model's text."""
    return f' <domain: "local", {header} opset_import: ["": {opset}, {IMPORTS}]> {text}'


def interpreter_of(text, opset=21, **options):
    return luci.Interpreter(luci.load(parse(text, opset)), **options)
