"""From formula text and a source of rows to a design. The only part that imports patsy.

In `y ~ log(x) * g`, each of `y`, `log(x)` and `g` is a *variable*. A categorical variable is a
*factor*, and a product of variables is a *term*. In the order in which a fit uses them:

    parse, terms, expression, syntax   text to terms, and each expression to a tree
    binding, environment, functions    the caller's names, which make an expression a `Variable`
    evaluation, interpreter            a variable on a table's rows: start with `interpreter`
    prepare, survey, encoder           drop rows, learn stateful transforms, find levels
    coding, contrasts, design          the columns of the design, and their names
"""
