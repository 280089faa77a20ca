"""What `verify` tells, as records, text and a page."""
