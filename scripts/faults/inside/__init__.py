"""Faults inside branches, loops and functions."""
