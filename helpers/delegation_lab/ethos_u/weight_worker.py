"""Decompress weights with Vela's own decoder. This is a worker, as core/children.py describes.

It is a program of its own because the decoder ends the process on bad data. It is asked with compressed bytes, and
answers with the bytes of 16-bit values.
"""

import os
import pickle
import sys
from array import array

from ethosu import mlw_codec


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the decoder prints its complaints
    answer: object = True
    while True:
        pickle.dump(answer, answers)
        answers.flush()
        try:
            stream = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        answer = array("h", mlw_codec.decode(bytearray(stream))).tobytes()


if __name__ == "__main__":
    main()
