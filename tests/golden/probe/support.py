"""Pairs that differ in one line of their text."""

import numpy as np

import luci_interp as luci
from tests.support.pairs import graph

ROWS = "(float[2,8] x) => (float[2,8] y)"


def reals(**values):
    return {name: np.float32(value) for name, value in values.items()}


def pair(signature, body, source, converted, **constants):
    """The body has {} where the two models differ."""
    return [graph(signature, body.replace("{}", each), **constants) for each in (source, converted)]


def hidden_fault(source, converted, **options):
    """The report on a pair that its samples alone pass."""
    assert luci.verify(source, converted, quick=True, **options).verdict == "pass"
    return luci.verify(source, converted, **options)


def assert_clean(source, converted, **options):
    report = luci.verify(source, converted, **options)
    assert (report.verdict, report.latent, report.coverage.unchecked) == ("pass", [], [])
    return report


def blamed(report):
    return (report.findings or report.latent)[0].suspects[0].operator
