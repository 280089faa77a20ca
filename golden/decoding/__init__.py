"""Run a model that carries a cache token after token, and find the first step that differs."""
