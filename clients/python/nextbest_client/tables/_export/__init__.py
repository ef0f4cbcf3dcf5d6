"""A planning tool's export: read into a study's parameters and groups, and written again."""
