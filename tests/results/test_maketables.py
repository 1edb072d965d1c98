import subprocess
import sys

import maketables
import pytest
import statsmodels.formula.api as smf

from tests.support import warns_once


def test_maketables_draws_a_fit_as_it_does_statsmodels(data):
    formula = "y ~ x + v + h"
    options = {
        "coef_fmt": "b:.4f* \n (se:.4f) t:.3f p:.3f [ci95l:.3f, ci95u:.3f] ci90l:.3f ci90u:.3f",
        "model_stats": ["N", "r2", "adj_r2", "ll", "aic", "bic", "fvalue", "df_resid", "se_type"],
    }
    ours = maketables.ETable([data.reg.fit(formula, cov_type="HC1")], **options)
    theirs = maketables.ETable([smf.ols(formula, data).fit(cov_type="HC1", use_t=True)], **options)
    assert ours.df.to_dict() == theirs.df.to_dict()


def test_effects_and_clusters(data):
    fits = [data.reg.fit("y ~ x"), data.reg.fit("log(y) ~ x | g + h:b", cluster="c")]
    frame = maketables.ETable(fits).df.droplevel(0)
    assert frame.columns.get_level_values(0).tolist() == ["y", "log(y)"]
    assert frame.loc[["g", "h:b"]].to_numpy().tolist() == [["-", "x"]] * 2
    assert frame.loc["S.E. type"].tolist() == ["classical", "CR1 by c"]
    assert float(frame.loc["Within R²"].iloc[1]) == pytest.approx(fits[1].within_r2, abs=1e-3)
    others = maketables.ETable(fits, model_stats=["n_clusters", "deviance"]).df.droplevel(0)
    assert others.loc[["Clusters", "Deviance"]].to_numpy().tolist() == [["-", "25"], ["-", "-"]]
    assert fits[1].__maketables_vcov_info__ == {"vcov_type": "CR1", "clustervar": "c"}


def test_word_and_typst(data):
    with warns_once("Aliased"):
        fits = [data.reg.fit("y ~ x + I(2 * x)"), data.reg.select("y ~ x + z")]
    table = maketables.ETable(fits)
    cells = [cell.text for row in table.make(type="docx").tables[0].rows for cell in row.cells]
    for text in (" ".join(cells), table.make(type="typst")):
        assert all(f"{fit.coef['x']:.3f}" in text for fit in fits)


def test_pdreg_does_not_import_it():
    code = "import sys, pdreg; assert not {'maketables', 'pylatexenc'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
