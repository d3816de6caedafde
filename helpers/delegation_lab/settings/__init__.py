"""What is asked for: the target, and the options of a build."""
