"""Penalised fits by their definition, from columns written out."""

import numpy as np
import pandas as pd


def made(rows, columns, seed=0, signal=3):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    frame = pd.DataFrame(x * rng.uniform(0.5, 4, columns) + 10).add_prefix("x")
    return frame.assign(y=x[:, :signal].sum(axis=1) + rng.normal(size=rows))


def standardized(columns, weights=None):
    """The columns at mean 0 and deviation 1, with their means and deviations."""
    x = np.asarray(columns, float)
    means = np.average(x, axis=0, weights=weights)
    scales = np.sqrt(np.average((x - means) ** 2, axis=0, weights=weights))
    return (x - means) / scales, means, scales


def worst_violation(fit, columns, y, weights=None):
    """Of the optimality conditions along the whole path, over the response's deviation."""
    z, _, scales = standardized(columns, weights)
    shares = np.ones(len(z)) if weights is None else np.asarray(weights, float)
    y = np.asarray(y) - np.average(y, weights=shares)
    slopes = fit.coef_path[list(columns)].to_numpy() * scales
    penalties = fit.path.index.to_numpy()[:, None]
    l1, l2 = penalties * fit.l1_ratio, penalties * (1 - fit.l1_ratio)
    gradients = (y - slopes @ z.T) * shares @ z / shares.sum() - l2 * slopes
    excess = np.abs(gradients - l1 * np.sign(slopes)) - np.where(slopes == 0, l1, 0)
    return excess.max() / y.std()
