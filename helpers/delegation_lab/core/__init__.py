"""Requests, results and errors as plain data, and the plumbing that every package needs. Nothing here needs torch."""
