"""Running a program beside the models that it came from: the host run, its verdict, and the studies."""
