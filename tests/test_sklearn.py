import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import pdreg
from pdreg.sklearn import FormulaRegressor
from tests.saving.support import frame_of

FRAME = frame_of()
X, Y = FRAME.drop(columns="y"), FRAME.y


# scikit-learn 1.6 gives its checks as a generator, and pytest wants a list.
CHECKS = estimator_checks.parametrize_with_checks([FormulaRegressor()])


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize(CHECKS.args[0], list(CHECKS.args[1]), **CHECKS.kwargs)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_agrees_with_linear_regression_in_every_fold():
    dummies = pd.get_dummies(X[["x", "g"]], drop_first=True)
    options = {"params": {"sample_weight": X.w.to_numpy()}}
    ours = cross_val_predict(FormulaRegressor("~ x + g"), X, Y, **options)
    assert np.allclose(ours, cross_val_predict(LinearRegression(), dummies, Y, **options))


def test_in_a_pipeline():
    imputer = SimpleImputer().set_output(transform="pandas")
    columns = X[["x", "gappy"]]
    ours = make_pipeline(imputer, FormulaRegressor(method="lasso", penalty=0.3)).fit(columns, Y)
    theirs = make_pipeline(SimpleImputer(), StandardScaler(), Lasso(0.3, tol=1e-12)).fit(columns, Y)
    assert np.allclose(ours.predict(columns), theirs.predict(columns))


def test_a_grid_search_in_two_processes():
    formulas = ["~ w", "~ x + bend(z)", "~ x + z + rare"]
    regressor = FormulaRegressor(env={"bend": lambda z: np.maximum(z, 0)})
    search = GridSearchCV(
        regressor, {"formula": formulas}, cv=KFold(4), scoring="neg_mean_squared_error", n_jobs=2
    ).fit(X, Y)
    assert search.best_params_ == {"formula": formulas[2]}
    assert np.isclose(-search.best_score_, FRAME.reg.fit("y ~ x + z + rare").cv(folds=KFold(4)).mse)


def test_a_named_response_is_the_frames_or_y():
    expected = FRAME.reg.fit("log(y) ~ x").predict(X, scale="original")
    for arguments in [(FRAME,), (X, Y), (FRAME.assign(y=1.0), Y.to_numpy())]:
        assert np.allclose(FormulaRegressor("log(y) ~ x").fit(*arguments).predict(X), expected)


def test_y_goes_by_position_and_is_never_a_predictor():
    shuffled = Y.set_axis(Y.index[::-1])
    assert np.allclose(
        FormulaRegressor("~ x").fit(X, shuffled).result_.coef, FRAME.reg.fit("y ~ x").coef
    )
    assert FormulaRegressor().fit(FRAME[["x", "y"]], Y).result_.terms == ["x"]
    other = X[["x"]].assign(y=X.z)
    assert FormulaRegressor().fit(other, Y.to_numpy()).result_.terms == ["x", "y"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "~ x", "penalty": 1}, "needs method="),
        ({"formula": "~ x", "options": {"by": "g"}}, "by= gives many fits"),
        ({"formula": "I(y / x) ~ z"}, "one column"),
        ({"formula": "I(2 * y) ~ z"}, "original"),
        ({"method": "ols"}, "not known"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(pdreg.PdregError, match=message):
        FormulaRegressor(**options).fit(X, Y).predict(X)


def test_importing_pdreg_does_not_import_scikit_learn():
    code = "import sys, pdreg; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "I(y / 2) ~ x"}, "cannot undo"),
        ({"formula": "~ x", "unseen": "ignore"}, "unseen"),
        ({"method": "ridge", "penalty": 1, "options": {"penalty": 2}}, "not both"),
    ],
)
def test_what_could_not_predict_is_refused_by_fit(options, message):
    with pytest.raises(pdreg.PdregError, match=message):
        FormulaRegressor(**options).fit(X, Y)
