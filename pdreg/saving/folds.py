"""The folds by which a search or a penalty chose, so that `compare` can do it again elsewhere."""

from typing import get_args

from pdreg.model_selection.folds import FoldOptions
from pdreg.options import UnseenInFolds
from pdreg.rows import is_held
from pdreg.saving.fields import Facts, Fields

_COLUMNS = ("groups", "stratify", "folds", "time")


def can_be_saved(folds: FoldOptions) -> bool:
    """A splitter is code, and values for each row are rows."""
    given = [getattr(folds, option) for option in _COLUMNS]
    return all(own is None or (isinstance(own, str) and not is_held(own)) for own in given)


def folds_facts(folds: FoldOptions) -> Facts:
    """They are settled, so they have one seed."""
    assert isinstance(folds.random_state, int)
    return {
        "k": "loo" if folds.k == "loo" else int(folds.k),
        "repeats": int(folds.repeats),
        "seed": str(folds.random_state),  # as text, since it may have any number of digits
        "gap": int(folds.gap),
        "unseen": folds.unseen,
        **{option: getattr(folds, option) for option in _COLUMNS},
        "groups_implied": folds.groups_are_implied,
    }


def read_folds(fields: Fields) -> FoldOptions:
    groups, stratify, folds, time = map(fields.text_or_none, _COLUMNS)
    return FoldOptions(
        k="loo" if fields.raw("k") == "loo" else fields.count("k", 2),
        repeats=fields.count("repeats", 1),
        random_state=int(fields.text("seed")),
        groups=groups,
        stratify=stratify,
        folds=folds,
        unseen=fields.choice("unseen", get_args(UnseenInFolds)),
        time=time,
        gap=fields.count("gap"),
        is_settled=True,
        groups_are_implied=fields.flag("groups_implied"),
    )
