"""The experiment directory: what it remembers, what is in it, and what is out of date."""
