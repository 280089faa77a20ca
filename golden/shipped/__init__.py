"""Find the fault of a runtime from its outputs alone, by running windows of the model."""
