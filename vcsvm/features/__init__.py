"""The front end, from samples to normalised frames."""
