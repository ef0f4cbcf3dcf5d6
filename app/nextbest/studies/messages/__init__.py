"""The sentences of a reply's `message`, and of a study's `model`."""
