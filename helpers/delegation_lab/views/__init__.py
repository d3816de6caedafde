"""Every word and picture about a result. Each function returns a View, which a notebook displays.

Start at markup.py, which has the pieces that views are made of. The public names are in __init__.pyi. They load on
first use, because the terminal shows the same views and has no need of matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
