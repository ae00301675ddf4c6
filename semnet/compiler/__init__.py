"""From plain Python functions to vector machine code that keeps Python's meaning.

`tracer` runs a function's bytecode on symbols and records a `graph` of operations on doubles, with a fault flag
wherever Python might answer otherwise. `kernel` turns a graph into a loop over episodes and stages.
"""
