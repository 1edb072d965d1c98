"""How well a model will do on new rows, and which to choose: folds, scores, search, resampling.

What is judged is a `Procedure`: all that is done to training rows to get predictions. A fit, a
comparison and a search are each one, so every kind of resampling serves them all.
"""
