"""The session behind `luci-interp debug`."""
