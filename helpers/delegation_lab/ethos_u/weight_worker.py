"""Decompress weights with Vela's own decoder: `python weight_worker.py`.

It is a program of its own because the decoder ends the process on bad data. It first writes one byte, to show that it
has started. Each request on stdin is a length and that many bytes. Each answer is a length and that many bytes of
16-bit values.
"""

import os
import sys
from array import array

from ethosu import mlw_codec


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the decoder prints its complaints
    answers.write(b"!")
    answers.flush()
    while header := sys.stdin.buffer.read(8):
        stream = bytearray(sys.stdin.buffer.read(int.from_bytes(header, "little")))
        values = array("h", mlw_codec.decode(stream)).tobytes()
        answers.write(len(values).to_bytes(8, "little") + values)
        answers.flush()


if __name__ == "__main__":
    main()
