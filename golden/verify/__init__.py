"""The plan of a verification, and its decision."""
