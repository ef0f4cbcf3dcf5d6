"""The use cases. Each works on a `StudyScope`: one study, inside a transaction."""
