"""What a wait asks when its check does not come true."""

from collections.abc import Callable

from conformance.timeline.state import State


class Obstacles:
    """This one knows of none."""

    def gap(self, state: State) -> str:
        """What the suite or the user's input lacks, so that the target cannot be blamed."""
        return ""

    def causes(self, state: State) -> list[str]:
        """Why pods do not run. It may ask the cluster, so it is for the moment of a failure."""
        return []

    def dead_end(self) -> Callable[[State, str], bool]:
        """For one wait: given the state and what the check saw, whether waiting longer is of no use."""
        return lambda state, seen: False
