"""Faults that a few random samples miss, and right rewrites that look like them."""
