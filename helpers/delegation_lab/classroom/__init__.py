"""Tools for instructors and hosts."""
