"""Plant faults in converted models, and score what `verify` says about them."""
