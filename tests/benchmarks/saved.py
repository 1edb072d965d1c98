"""Scoring with a model that was loaded from a file."""

import pickle
import tempfile
from pathlib import Path

from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pdreg
from tests.benchmarks.harness import Job, formula_of, numbers, predictors, with_factors


def one_row():
    frame = with_factors(numbers(5_000, 6), street=25, style=8, zone=4)
    factors = ["street", "style", "zone"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fit.json"
        frame.reg.fit(f"{formula_of(frame)} + {' + '.join(factors)}").save(path)
        loaded = pdreg.load(path)
    coding = make_column_transformer(
        (OneHotEncoder(drop="first", sparse_output=False), factors),
        ("passthrough", predictors(frame)),
    )
    X = frame.drop(columns="y")
    pipeline = pickle.loads(pickle.dumps(make_pipeline(coding, LinearRegression()).fit(X, frame.y)))
    row = X.iloc[[7]]
    return lambda: loaded.predict(row), {"scikit-learn": lambda: pipeline.predict(row)}


JOBS = [Job("predict one row, from a loaded model with factors", one_row, target=5)]
