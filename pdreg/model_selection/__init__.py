"""How well a model will do on new rows, and which to choose: folds, scores, search, resampling."""
