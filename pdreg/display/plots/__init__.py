"""Plots. matplotlib is imported when one is drawn, and colours come from the user's style."""
