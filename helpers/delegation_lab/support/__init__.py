"""Errors, files, places and progress: what every other package stands on."""
