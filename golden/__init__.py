"""Oracles, input data, comparison, fault location, conformance and reports."""
