"""Plots of sequences and results. Each function returns a matplotlib figure without showing it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
