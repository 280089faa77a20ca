"""The mappings, a file for each family of kernels."""
