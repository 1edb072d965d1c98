"""Sample R² flatters a model, more so with each term. Cross-validated R² does not.

The population is simulated, so the true R² of each fitted model is known: it is the model's R²
on very many fresh rows. This writes overfitting.png to the current folder.
"""

import numpy as np
import pandas as pd

import pdreg  # noqa: F401 (it adds df.reg)

rng = np.random.default_rng(0)
curves = {degree: f"y ~ poly(x, {degree})" for degree in range(1, 9)}


def draw(rows):
    x = rng.uniform(-2, 2, rows)
    return pd.DataFrame({"x": x, "y": x - 0.6 * x**2 + rng.normal(0, 1.2, rows)})


def study(sample, population):
    comparison = sample.reg.compare(curves, k=10)
    true_r2 = [fit.evaluate(population).r2 for fit in comparison.fits.values()]
    return comparison.table.assign(true_r2=true_r2)[["r2", "cv_r2", "true_r2"]]


population = draw(20_000)
typical = pd.concat(study(draw(60), population) for _ in range(200)).groupby("model").median()
print("Medians over 200 samples of 60 rows, by degree:", typical.round(3), sep="\n")

ax = typical.set_axis(["In the sample", "Cross-validated", "On the population"], axis=1).plot(
    style=["o-", "s-", "k--"],
    xlabel="Degree of the polynomial",
    ylabel="R²",
    title="The truth is a parabola (medians of 200 samples of 60 rows)",
    figsize=(7, 3.8),
)
ax.figure.savefig("overfitting.png", dpi=110, bbox_inches="tight")
