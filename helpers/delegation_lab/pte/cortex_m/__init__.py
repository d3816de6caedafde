"""What the CPU's steps cost: our own C kernels, run on an emulated Cortex-M33 that counts instructions.

`compiler` builds kernels/*.c, `machine` runs one function of the result, the `*_steps` modules turn each
ExecuTorch operator into calls of those functions, and `pricing` does that for a whole program.
"""
