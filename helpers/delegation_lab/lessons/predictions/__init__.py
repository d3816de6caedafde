"""Questions, grading and the journal. No widgets, and no toolchain."""
