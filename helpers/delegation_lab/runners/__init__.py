"""Running a program on this computer."""
