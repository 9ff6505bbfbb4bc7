"""Labelled points, arrows and curves. Nothing here knows a result class.

Importing these modules imports matplotlib, so results import them inside their plot methods.
"""
