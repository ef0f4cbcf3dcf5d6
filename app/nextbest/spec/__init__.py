"""What a study is: its models, their validation, and values to levels and back."""
