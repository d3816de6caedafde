"""Delegation Lab: predict, compile and explain what runs on an Arm Ethos-U NPU.

The public names are listed in __init__.pyi, where editors find their types; docs/reference.md describes
them. They load on first use, so importing the package is instant and needs neither torch nor ExecuTorch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
