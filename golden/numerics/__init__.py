"""Errors, tolerances and layouts of single tensors."""
