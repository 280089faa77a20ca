"""Verification, conformance and debugging, in layers: see docs/architecture.md."""
