"""Pickling what the standard pickle cannot, and leaving out what it need not."""

from dataclasses import fields
from typing import Any


class HoldsFunctions:
    """A base for objects that may hold lambdas, local functions or modules."""

    def __getstate__(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        import cloudpickle

        vars(self).update(cloudpickle.loads(state))


def field_state(instance: Any) -> dict[str, Any]:
    """Return a dataclass's state for a pickle: its fields, and no member that was cached."""
    return {field.name: vars(instance)[field.name] for field in fields(instance)}
