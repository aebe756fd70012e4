"""Settings: their declarations, and the files that hold them."""
