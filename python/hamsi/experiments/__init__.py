"""Fair races between solvers and libraries: running them, showing them, and comparing two."""

import lazy_loader

# The names in __init__.pyi load on first use, so comparing results does not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
