"""One result of each kind, with names that a display must not take for markup."""

NASTY = "<img src=x onerror=1> $\\oops$ & a very long name indeed, which goes on and on and on"


def all_results(frame):
    fit = frame.reg.fit(f"`{NASTY}` ~ x + h", cov_type="HC3")
    return [
        fit,
        fit.cv(),
        fit.bootstrap(20),
        fit.learning_curve([100, 200], repeats=2),
        frame.reg.compare([fit.formula, f"`{NASTY}` ~ x"]),
        frame.reg.select(fit.formula),
        frame.reg.fit(f"`{NASTY}` ~ x", by="h"),
    ]


def with_nasty_names(data):
    return data.assign(**{NASTY: data.y * 1e-17}, h=data.h.replace("b", f"b{NASTY}\x1b[31m"))
