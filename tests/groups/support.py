"""A grouped fit beside the separate fits that it must equal."""

import warnings

import pdreg
from tests.support import close, forcing


def stacked_and_single(frame, formula, **options):
    """The fit by g, and the same with every group on its own. Both must warn and fail alike."""
    both, warned = [], []
    for stacks in (True, False):
        with (
            forcing(stacks, "stacks of small groups"),
            warnings.catch_warnings(record=True) as said,
        ):
            warnings.simplefilter("always", pdreg.PdregWarning)
            both.append(frame.reg.fit(formula, by="g", **options))
        warned.append([str(one.message) for one in said])
    assert warned[0] == warned[1]
    assert both[0].failed == both[1].failed
    return both


def unstacked(fits):
    groups = fits._groups
    return groups.grouping.keys[~groups.is_stacked].tolist()


def agrees_with_single_fits(frame, formula, rtol=1e-9, **options):
    """Every table is that of the groups' own fits. It returns the grouped fit."""
    fits, singly = stacked_and_single(frame, formula, **options)
    assert len(unstacked(singly)) == frame.g.nunique()
    close(fits.tidy().iloc[:, :3], singly.tidy().iloc[:, :3], rtol, 1e-13)
    close(fits.tidy(), singly.tidy(), 100 * rtol, 1e-13)
    close(fits.glance(), singly.glance(), 100 * rtol, 1e-13)
    close(fits.augment().iloc[:, -6:], singly.augment().iloc[:, -6:], 100 * rtol, 1e-9)
    new = frame.assign(g=frame.g.to_numpy()[::-1])[frame.g.isin(list(fits)).to_numpy()[::-1]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pdreg.PdregWarning)
        for unseen in ("nan", "mean"):
            close(fits.predict(new, unseen=unseen), singly.predict(new, unseen=unseen), rtol, 1e-11)
        close(fits.cv(3), singly.cv(3), 100 * rtol, 1e-11)
    return fits
