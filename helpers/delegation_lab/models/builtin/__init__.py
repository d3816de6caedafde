"""The models that come with the course."""
