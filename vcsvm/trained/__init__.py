"""A tuned system outside its experiment: exporting it, and enrolling and scoring with it."""
