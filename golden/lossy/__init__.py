"""Judge quantized and 16-bit float models."""
