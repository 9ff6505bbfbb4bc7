"""Folds and resampling draws, as row positions."""
