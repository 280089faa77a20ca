"""What a graph means, read without running it."""
