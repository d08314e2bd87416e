"""Any of kafcore's filters as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kafcore import Stream, create
from kafcore.compiled.arrays import Array
from kafcore.stream.rows import is_plain_table

_INPUTS = {"dtype": np.float64, "order": "C", "ensure_all_finite": "allow-nan"}


class KAFRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A kernel adaptive filter. It learns rows once each, in their order, and NaN is missing.

    `algorithm` and `params` are as in `kafcore.create`. Once fitted, the filter is `stream_`.

    >>> X = np.random.default_rng(0).uniform(-2, 2, (2000, 2))
    >>> y = np.sin(2 * X[:, 0]) * X[:, 1]
    >>> KAFRegressor("qklms").fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.95
    True
    """

    stream_: Stream

    def __init__(self, algorithm: str = "auto", params: dict[str, Any] | None = None) -> None:
        self.algorithm = algorithm
        self.params = params

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from scratch."""
        stream = create(self.algorithm, **self.params or {})
        stream.run(*validate_data(self, X, y, y_numeric=True, **_INPUTS))
        self.stream_ = stream
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Go on learning. How the rows are cut into calls makes no difference."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y)
        if not (self._is_plain(X) and _is_plain_target(y, len(X))):
            X, y = validate_data(self, X, y, reset=False, y_numeric=True, **_INPUTS)
        self.stream_.run(X, y)
        return self

    def predict(self, X: Any) -> Array:
        """The output for each row, as if it were the next one. Changes nothing."""
        if not self._is_plain(X):
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, **_INPUTS)
        return np.asarray(self.stream_.predict(X))

    def _is_plain(self, X: Any) -> bool:
        """Whether `X` can skip scikit-learn's checks, which cost far more than a row does."""
        by_position = self.__sklearn_is_fitted__() and not hasattr(self, "feature_names_in_")
        return by_position and is_plain_table(X, self.n_features_in_) and len(X) > 0

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "stream_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _is_plain_target(y: Any, rows: int) -> bool:
    is_vector = type(y) is np.ndarray and y.dtype == np.float64 and y.shape == (rows,)
    return is_vector and bool(np.isfinite(y).all())
