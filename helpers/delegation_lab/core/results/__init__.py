"""What came out, as plain data that needs no torch."""
