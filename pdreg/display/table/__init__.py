"""Several fits side by side, as a paper shows them.

names     which rows there are, and what `keep=`, `drop=` and `rename=` mean
content   what each cell and note says: a `Grid`, which holds only text
markup    a grid as plain text, HTML, Markdown or LaTeX
"""
