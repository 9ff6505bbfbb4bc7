"""Pickling what the standard pickle cannot."""


class HoldsFunctions:
    """A base for objects that may hold lambdas, local functions or modules."""

    def __getstate__(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        import cloudpickle

        vars(self).update(cloudpickle.loads(state))
