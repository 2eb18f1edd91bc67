"""Fast matrix factorization with incremental quasi-Newton and stochastic solvers."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so `import hamsi` does not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
