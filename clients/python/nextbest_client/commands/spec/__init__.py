"""From the files and options of `create` and `update` to a study's spec."""
