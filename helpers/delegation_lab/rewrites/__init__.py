"""Other ways to write what stays on the CPU, or breaks the program.

Each rule in `rules/` writes the source of a small module. The advice shows that source, and a repair runs it,
so the two cannot differ. `candidates` picks the ones that a report calls for, `applying` puts them into a graph,
`proving` compares the result with the original, and `search` decides which to keep. `advising` tries the text that
a user would paste.
"""
