"""Threads take turns with the toolchain.

Exporting, muting and the shortcuts each change the whole process while they last, and would undo each other.
To build several models at once, use several processes: they share the cache.
"""

import threading

TURN = threading.RLock()  # take it before any lock of the cache, so that the two cannot wait for each other
