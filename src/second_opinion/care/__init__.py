"""Responses to aggression incidents (Verhoef and Lu): from a log to an MDP and its policies."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
