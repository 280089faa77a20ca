"""Who runs a model: our interpreter, other runtimes, programs and stored dumps."""
