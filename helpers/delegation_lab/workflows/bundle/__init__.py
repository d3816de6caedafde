"""What to give the firmware, and checking what a board gives back. Start at writing.py."""
