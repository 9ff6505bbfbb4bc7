"""How an iteration ended, in the same words for every method."""

from statdr.base.checks import counted, warn


def ending(converged: bool, iterations: int) -> str:
    """Return "converged in 3 iterations" or "did not converge in 3 iterations"."""
    verb = "converged" if converged else "did not converge"
    return f"{verb} in {counted(iterations, 'iteration')}"


def warn_unconverged(what: str, iterations: int, cure: str) -> None:
    """Warn that a fit ran out of iterations."""
    warn(f"{what} {ending(False, iterations)}. {cure}")
