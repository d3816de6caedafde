"""The only code that touches ExecuTorch, Vela and TOSA: one module for each stage.

Read them in this order: quantize, lower, vela, describe, kernels; then plan and host, which run
the result. `stages` puts them together.
"""
