"""Damaged models must end in a result or a `LuciError`. `scripts/fuzz` tries many."""
