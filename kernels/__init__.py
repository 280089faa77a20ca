"""What operators compute. Knows no file format."""
