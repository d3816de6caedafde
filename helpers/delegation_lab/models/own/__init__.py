"""The user's own model: finding its file, and checking its inputs."""
