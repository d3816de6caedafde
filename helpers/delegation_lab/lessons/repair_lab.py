"""Lab 2. It asks for no prediction: exercises/repair.py checks the student's layer."""

from .lesson import Lesson

LESSON = Lesson("Lab 2: Rewriting LRN", "labs/02_repair_lrn.ipynb")
