"""The pair of models that `luci-interp demo` verifies."""
