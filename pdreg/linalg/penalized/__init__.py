"""Ridge, the lasso and the elastic net, along a path of penalties.

With standardised columns `Z` and weights of mean 1, each minimises

    mean(w (y - a - Z b)²) / 2  +  penalty * (l1_ratio * |b|₁  +  (1 - l1_ratio) * |b|² / 2)

That depends on the rows only through `G = Z'WZ / n` and `c = Z'Wy / n`, which `standardized.py`
takes from sufficient statistics. Start with `paths.py`.
"""
