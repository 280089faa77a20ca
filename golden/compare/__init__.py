"""Run both sides on a sample, and measure their outputs."""
