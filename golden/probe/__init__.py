"""Look for a difference beyond the samples: at other sizes, later steps and other values."""
