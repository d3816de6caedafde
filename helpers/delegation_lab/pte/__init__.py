"""Reading a .pte, trying its CPU steps in ExecuTorch's runtime, and judging it. No torch is needed."""
