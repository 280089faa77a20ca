"""Which operators, types and options a runtime gets right."""
