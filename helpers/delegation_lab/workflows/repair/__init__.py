"""Repairing a model. `command` starts the search of `rewrites`, and `tester` proves and builds what that asks for."""
