"""Ridge, the lasso and the elastic net, along a path of penalties.

With standardised columns `Z` and weights of mean 1, each minimises

    mean(w (y - a - Z b)²) / 2  +  penalty * (l1_ratio * |b|₁  +  (1 - l1_ratio) * |b|² / 2)

That depends on the rows only through `G = Z'WZ / n` and `c = Z'Wy / n`, which `standardized.py`
takes from sufficient statistics. Start with `paths.py`.

    G is held as                        ridge           the lasso
    a matrix (`standardized.py`)        `spectrum.py`   `active_set.py`, `homotopy.py`
    wide rows (`shared_rows.py`)        `spectrum.py`   `active_set.py`
    a large factor (`many_levels.py`)   `spectrum.py`   `thresholded.py`
"""
