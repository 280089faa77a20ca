"""The runtimes that give golden values."""
