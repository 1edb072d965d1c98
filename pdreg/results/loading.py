"""`pdreg.load`: a result from the file that its `save` wrote."""

from functools import partial

from pdreg.calls import public
from pdreg.errors import quiet
from pdreg.formula.environment import Environment
from pdreg.options import Env
from pdreg.results.choice import Selection
from pdreg.results.fit import Fit
from pdreg.results.penalized import PenalizedFit
from pdreg.saving import whole
from pdreg.saving.fields import Fields
from pdreg.saving.file import FilePath
from pdreg.saving.model import read_model
from pdreg.saving.penalized import read_method, read_penalized
from pdreg.saving.search import read_search


@public
@quiet
def load(path: FilePath, *, env: Env = None) -> Fit | PenalizedFit:
    """The result that `save` wrote. It predicts, tests and shows itself, but has no rows.

    No code in the file is run: its formula may use only pdreg's own functions, a fixed list of
    numpy's and pandas', and those in `env`.

    Parameters
    ----------
    path
        The file.
    env
        The functions of your own that the formula calls, by name. The file may call any of
        them, so give no more than it needs.
    """
    return whole.load(path, partial(_read, Environment(env)))


def _read(env: Environment, fields: Fields) -> Fit | PenalizedFit:
    kind = fields.choice("kind", ("least squares", "selection", "penalized"))
    if kind == "penalized":
        penalized = read_penalized(fields, env)
        return PenalizedFit(penalized, None, read_method(fields, penalized))
    model = read_model(fields, env)
    return Selection(model, read_search(fields, env)) if kind == "selection" else Fit(model, None)
