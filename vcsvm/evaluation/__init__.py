"""From scores to figures of merit."""
