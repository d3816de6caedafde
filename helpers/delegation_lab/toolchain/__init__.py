"""From a graph to a .pte, with ExecuTorch and Vela: one module for each stage.

Read them in this order: quantize, lower, vela, describe. `stages` puts the last three together.

Two other packages use parts of the toolchain, on the finished program. `pte` reads it with ExecuTorch's schema and
tries it in ExecuTorch's runtime, and `accuracy` runs the TOSA reference model.
"""
