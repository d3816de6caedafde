"""Builds from several threads take turns, and leave the process as they found it."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from torch.fx import GraphModule

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.core.process import quietly


@pytest.mark.slow
def test_builds_from_a_thread_pool():
    def program(operator, use_cache=False):
        return Path(lab.build(models.small(operator), use_cache=use_cache).pte_path).read_bytes()

    before, operators = (sys.stdout, sys.stderr, GraphModule.recompile), [None, "lrn", "mish"]
    with ThreadPoolExecutor(3) as pool:
        programs = list(pool.map(program, operators))
    assert (sys.stdout, sys.stderr, GraphModule.recompile) == before
    assert programs == [program(operator, use_cache=True) for operator in operators]


def test_muting_one_thread_leaves_the_others_their_voice(capsys):
    with quietly():
        print("chatter")
        other = threading.Thread(target=print, args=["a result"])
        other.start()
        other.join()
    print("afterwards")
    assert capsys.readouterr().out == "a result\nafterwards\n"
