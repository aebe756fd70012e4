"""What steps read and write: data dirs, model dirs and score dirs."""
