"""Pair the two models' tensors by value, which divides the graphs into regions."""
