"""Distances, multidimensional scaling, Procrustes rotation and principal curves."""

from statdr.mds.classical import cmdscale
from statdr.mds.classical_result import ClassicalMDS
from statdr.mds.curve import principal_curve
from statdr.mds.curve_result import PrincipalCurve
from statdr.mds.measure import dist
from statdr.mds.procrustes import Procrustes, procrustes
from statdr.mds.stress import isoMDS, sammon
from statdr.mds.stress_result import StressMDS

__all__ = [
    "ClassicalMDS",
    "PrincipalCurve",
    "Procrustes",
    "StressMDS",
    "cmdscale",
    "dist",
    "isoMDS",
    "principal_curve",
    "procrustes",
    "sammon",
]
