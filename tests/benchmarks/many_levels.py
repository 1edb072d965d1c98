"""A factor of 5,000 levels written as dummies, beside pyfixest absorbing it.

pdreg gives an error for every dummy, and the peer gives only the slopes'. Where the peer has no
such call, its fit with HC1 sets the scale.
"""

from functools import cache, partial

import numpy as np
import pyfixest

import pdreg
from tests.benchmarks.harness import Job, numbers

SLOPES = "y ~ x0 + x1 + x2 + x3 + x4"
HC1 = {"cov_type": "HC1"}


@cache
def levels(rows=100_000):
    rng = np.random.default_rng(2)
    sizes = {"k": 5_000, "second": 800, "cluster": 500, "year": 50}
    frame = numbers(rows, 5).assign(
        **{name: rng.integers(sizes[name], size=rows) for name in sizes}
    )
    return frame.assign(y=frame.y + rng.normal(size=sizes["k"])[frame.k])


def with_dummies(frame, factors, options):
    return pdreg.fit(frame, " + ".join([SLOPES, *(f"C({name})" for name in factors)]), **options)


def absorbing(frame, factors, vcov):
    def fit():
        table = pyfixest.feols(f"{SLOPES} | {' + '.join(factors)}", frame, vcov=vcov).tidy()
        return table.loc["x0", "Std. Error"]

    return {"pyfixest, absorbing": fit}


def errors(options, vcov="HC1", factors=("k",), rows=100_000):
    frame = levels(rows)

    def fit():
        return with_dummies(frame, factors, options).tidy().std_error["x0"]

    return fit, absorbing(frame, factors, vcov)


def then(call):
    frame = levels()
    return lambda: call(with_dummies(frame, ["k"], HC1)), absorbing(frame, ["k"], "HC1")


JOBS = [
    Job("5,000 dummies, HC1, 100,000 rows", partial(errors, HC1), 1),
    Job("5,000 dummies, HC1, 500,000 rows", partial(errors, HC1, rows=500_000), 1),
    Job(
        "5,000 dummies, clustered by another column",
        partial(errors, {"cluster": "cluster"}, {"CRV1": "cluster"}),
        1,
    ),
    Job("5,000 dummies, HC3", partial(errors, {"cov_type": "HC3"}), 1, None),
    Job("5,000 dummies, HAC", partial(errors, {"cov_type": "HAC"}), 1, None),
    Job("5,000 dummies, CR3", partial(errors, {"cluster": "cluster", "cov_type": "CR3"}), 1, None),
    Job(
        "5,000 dummies, clustered by them and by year",
        partial(errors, {"cluster": ["k", "year"]}, {"CRV1": "k + year"}),
        1,
        None,
    ),
    Job("5,000 and 800 dummies, HC1", partial(errors, HC1, factors=("k", "second")), 1),
    *(
        Job(f"5,000 dummies, HC1, and {name}", partial(then, call), 1, None)
        for name, call in [
            ("summary", lambda fit: str(fit.summary())),
            ("anova", lambda fit: fit.anova()),
            ("vif", lambda fit: fit.vif()),
            ("intervals for every row", lambda fit: fit.predict_interval(levels(), unseen="mean")),
        ]
    ),
]
