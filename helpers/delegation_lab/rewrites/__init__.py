"""Other ways to write what stays on the CPU."""
