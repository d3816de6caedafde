"""Lab 4. It asks for no prediction: exercises/kernel.py checks the student's C."""

from .lesson import Lesson

LESSON = Lesson("Lab 4: Write the missing kernel", "labs/04_missing_kernel.ipynb")
