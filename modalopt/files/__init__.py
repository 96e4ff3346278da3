"""Tables and labels from files and data frames, and back."""
