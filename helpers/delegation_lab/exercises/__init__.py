"""The exercises behind labs/."""
