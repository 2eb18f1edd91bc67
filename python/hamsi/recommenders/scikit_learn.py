"""Lets scikit-learn's searches and pipelines take a recommender, without importing it first.

Deriving from its `BaseEstimator` would do the same, but that import takes longer than fitting ten
million ratings. These methods import it only when its own tools, or a notebook, call them.
"""

from inspect import signature
from typing import Any, ClassVar, Self


class ScikitLearnMethods:
    """What `BaseEstimator` has beside `get_params` and `set_params`."""

    _kind: ClassVar[str | None] = None  # It is "regressor" for a model that predicts ratings.

    def __repr__(self) -> str:
        settings = sorted(signature(type(self)).parameters.items())
        shown = ((name, repr(getattr(self, name)), repr(each.default)) for name, each in settings)
        changed = [f"{name}={value}" for name, value, default in shown if value != default]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str:
        from sklearn.utils import estimator_html_repr

        return str(estimator_html_repr(self))

    def __sklearn_tags__(self) -> object:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        regressor = RegressorTags() if self._kind == "regressor" else None
        return Tags(self._kind, TargetTags(required=False), regressor_tags=regressor)

    def get_metadata_routing(self) -> Any:
        """Return which further arguments of its methods a pipeline or a search should pass on."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):  # `clone` copies the attribute of this name.
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in filter(lambda name: hasattr(self, name), ("fit", "predict", "score")):
            for name in signature(getattr(self, method)).parameters.keys() - {"X", "y"}:
                getattr(request, method).add_request(param=name, alias=None)
        return request

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Ask a pipeline or a search to pass these arguments on to `fit`."""
        return self._request("fit", aliases)

    def set_predict_request(self, **aliases: bool | str | None) -> Self:
        """Ask a pipeline to pass these arguments on to `predict`."""
        return self._request("predict", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Ask a search to pass these arguments on to `score`."""
        return self._request("score", aliases)

    def _request(self, method: str, aliases: dict[str, bool | str | None]) -> Self:
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if name not in getattr(request, method).requests:
                raise TypeError(f"{method} has no argument {name!r}")
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request = request
        return self
