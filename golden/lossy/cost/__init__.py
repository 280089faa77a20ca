"""What each layer's rounding costs at the outputs, and what would win it back."""
