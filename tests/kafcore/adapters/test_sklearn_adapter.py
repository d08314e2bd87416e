import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kafcore
from kafcore.errors import InvalidConfig
from kafcore.sklearn import KAFRegressor

X = np.random.default_rng(0).uniform(-2, 2, (900, 2))
Y = np.sin(2 * X[:, 0]) * X[:, 1]


@pytest.mark.parametrize("algorithm", ["auto", "qklms"])
def test_it_passes_the_estimator_checks(algorithm):
    results = check_estimator(KAFRegressor(algorithm), on_skip=None, on_fail=None)
    unpassed = {r["check_name"]: r["exception"] for r in results if r["status"] != "passed"}
    # scikit-learn skips this one itself, for any estimator, unless SCIPY_ARRAY_API is set.
    unpassed.pop("check_array_api_input", None)
    assert len(results) > 40
    assert not unpassed


def test_a_grid_search_over_a_pipeline_finds_the_kernel_filter():
    grid = [
        {"kafregressor__algorithm": ["nlms"]},
        {
            "kafregressor__algorithm": ["qklms"],
            "kafregressor__params": [{"sigma": 30}, {"sigma": 0.4}],
        },
    ]
    search = GridSearchCV(make_pipeline(StandardScaler(), KAFRegressor()), grid, cv=3).fit(X, Y)
    assert search.best_params_["kafregressor__params"] == {"sigma": 0.4}
    assert search.best_score_ > 0.9


def test_fitting_in_parts_equals_fitting_at_once_and_the_filter_itself():
    parts, stream = KAFRegressor("qklms"), kafcore.create("qklms")
    for rows in np.split(np.arange(len(X)), [1, 2, 300]):
        parts.partial_fit(X[rows], Y[rows])
    stream.run(X, Y)
    assert np.array_equal(parts.predict(X), stream.predict(X))
    assert np.array_equal(parts.fit(X, Y).predict(X.tolist()), stream.predict(X))


@pytest.mark.parametrize(
    "u, d", [([[np.inf, 0.0]], [1.0]), ([[0.0, 0.0]], [np.nan]), ([[0.0]], [1.0])]
)
def test_bad_rows_are_refused_and_change_nothing(u, d):
    model = KAFRegressor("qklms").fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError):
        model.partial_fit(np.array(u), np.array(d))
    assert np.array_equal(model.predict(X), before)


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        KAFRegressor("qklms").fit(frame, Y).predict(frame[["b", "a"]])


def test_a_misspelt_parameter_is_named_and_leaves_it_unfitted():
    model = KAFRegressor("qklms", {"sigmaa": 1})
    with pytest.raises(InvalidConfig, match="sigmaa"):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)
