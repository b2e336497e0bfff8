"""Learning rules, and estimators in scikit-learn's manner that give netlists.

The names in `__init__.pyi` are imported on first use, so that the quantiser gets the losses without scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
