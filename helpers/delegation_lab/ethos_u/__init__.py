"""An Ethos-U in NumPy: it decodes the commands that Vela wrote for a region, and runs them.

The NPU has no program in the usual sense. It has some dozens of registers, and a handful of operations. Most commands
set a register: where the input lies, how large the output is, which scale to use. Now and then one says "go", and the
NPU then carries out a whole layer, or a slice of one, as the registers describe it.

Read the modules in this order:

    stream, layouts     words -> commands
    operations          what a whole operation is made of
    decoding, u85, u55  commands -> operations
    listing, counting   operations -> a row for each, and the bytes that they read
    execution           operations -> results, with the help of
    memory, arithmetic, copies, weights and weight_order
    rehearsal           operations -> those that cannot be right, found with no arithmetic

It knows nothing of time, and takes one operation after another. docs/running.md has its limits.
"""
