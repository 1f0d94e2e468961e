"""Meaning maps: cut scenes into patches, have them rated, and pool the ratings into maps."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
