"""Child processes and clusters."""
