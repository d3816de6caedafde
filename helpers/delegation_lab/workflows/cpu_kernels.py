"""The compiled Cortex-M kernels: made once, on another core, while the first build does other work."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from ..cortex_m import compiler
from ..support.progress import silent
from . import cache, keys


def compiled(use_cache: bool = True) -> bytes:
    with cache.entry(keys.key("kernels"), compiler.compile_kernels, silent, use_cache, tidy=False) as (folder, _):
        return (folder / compiler.ELF).read_bytes()


def compiling(use_cache: bool) -> Callable[[], bytes]:
    """Start now. Call the result to wait for it."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(compiled, use_cache)
    pool.shutdown(wait=False)
    return future.result
