# Writes splines.json. Run it here, with jsonlite.
library(splines)

z <- c(1, 1, 1, 1, 2, 2, 2, 3, 4, 6, 9, 14)
new <- c(-3, 1, 2.5, 14, 20)
answer <- function(basis) list(fitted = basis[, , drop = FALSE], new = predict(basis, new)[, , drop = FALSE])

jsonlite::write_json(
  list(
    version = as.character(getRversion()),
    z = z,
    new = new,
    bases = list(
      "ns(z, df=1)" = answer(ns(z, df = 1)),
      "ns(z, df=3)" = answer(ns(z, df = 3)),
      # The first quartile is on the lower bound. Recent versions of R move it to this place.
      "ns(z, 4)" = answer(ns(z, knots = c(1.125, 2, 4.5))),
      "ns(z, knots=[7, 3])" = answer(ns(z, knots = c(7, 3))),
      "ns(z, df=2, lower_bound=2, upper_bound=10)" = answer(ns(z, df = 2, Boundary.knots = c(2, 10)))
    )
  ),
  "splines.json", digits = NA, auto_unbox = TRUE, pretty = TRUE
)
