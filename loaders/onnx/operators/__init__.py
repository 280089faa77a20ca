"""One module for each family of kernels. Opset differences end here."""
