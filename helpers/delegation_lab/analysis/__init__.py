"""What follows from a report."""
