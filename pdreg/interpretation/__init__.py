"""What a model says, in the units of the frame's columns and whatever its terms are.

`means`, `contrasts` and `slopes` are one idea. Set some columns to each point of a grid
(`grid.py`), average the rows of the design there (`averages.py`, `derivatives.py`), and test that
linear combination with the fit's covariance (`estimates.py`). `importance.py` shares out R².
"""
