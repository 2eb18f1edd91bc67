"""Fast matrix factorization with incremental quasi-Newton and stochastic solvers."""

import lazy_loader

from hamsi._version import __version__ as __version__

# The names in __init__.pyi load on first use, so `import hamsi` does not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
