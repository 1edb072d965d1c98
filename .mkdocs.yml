site_name: pdreg
theme:
  name: material
  font: false
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            inherited_members: true
            members_order: source
            filters: ["!^_"]
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - Tutorial: index.md
  - Reading a fit: reading-a-fit.md
  - Formulas: formulas.md
  - Data types and missing values: data.md
  - Weights, robust errors and tests: inference.md
  - Prediction and diagnostics: prediction.md
  - Cross-validation: cross-validation.md
  - Panels and event studies: panels.md
  - Time and lags: time.md
  - Choosing models: choosing.md
  - Ridge and the lasso: penalties.md
  - Next week's predictions: next-week.md
  - Interpreting a model: interpreting.md
  - Plots and displays: plots.md
  - Tables for papers: reporting.md
  - One fit per group: groups.md
  - Dask: dask.md
  - What works with what: pairings.md
  - From statsmodels, scikit-learn or R: switching.md
  - Where results differ: differences.md
  - Numerics and limits: numerics.md
  - The saved format: saved-format.md
  - Performance: performance.md
  - Architecture and contributing: architecture.md
  - API reference: reference.md
