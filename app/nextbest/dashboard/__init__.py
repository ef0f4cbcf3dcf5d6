"""The dashboard: its files in `static/`, and the lean views of a study that they read."""
