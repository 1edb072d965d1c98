"""Stateful transforms against R and numpy."""

import numpy as np

from tests.formula.support import values_of
from tests.support import close, refuses


def test_poly_is_rs(df):
    # coef(lm(y ~ poly(x, 3))) is the response along the QR of the centred powers.
    columns, upper = np.linalg.qr(np.vander(df.x - 6.5, 4, increasing=True))
    close(
        df.reg.fit("y ~ poly(x, 3)").coef.iloc[1:], (df.y @ columns * np.sign(upper.diagonal()))[1:]
    )
    close(df.reg.fit("y ~ poly(x, 2, raw=True)").coef, np.polyfit(df.x, df.y, 2)[::-1])
    with refuses("distinct values"):
        df.reg.fit("y ~ poly(w, 4)")


def test_a_gap_can_be_filled_after_centring(df):
    frame = df.assign(z=df.z.mask(df.x == 4))
    close(values_of(frame, "center(z).fillna(0)"), (frame.z - frame.z.mean()).fillna(0))


def test_a_transform_learns_from_the_rows_in_use(df):
    frame = df.assign(y=df.y.mask(df.x == 1), z=df.z.mask(df.x == 2))
    used = df[2:]
    close(values_of(frame, "I(center(x) * z)"), (used.x - used.x.mean()) * used.z)
