"""The one table reader: it turns people's files into typed data frames, and counts each change."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
