"""What steps read and write: data dirs, model dirs and score dirs.

A step that is up to date must not load the numerical libraries, so here they are imported where they are used.
"""
