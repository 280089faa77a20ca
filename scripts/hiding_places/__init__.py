"""Small torch networks with parts that a few random samples do not exercise.

No epsilon is added that is under 1e-7: the ONNX exporter drops such a sum as one with zero.
"""
