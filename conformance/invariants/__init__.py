"""What must never happen, as pure functions of a saved timeline."""

from conformance.invariants.collisions import NO_COLLISIONS
from conformance.invariants.hooks import HOOKS_RUN
from conformance.invariants.loops import QUIESCENCE
from conformance.invariants.ownership import SINGLE_OWNER
from conformance.invariants.panics import NO_PANIC
from conformance.invariants.refusals import NO_FORBIDDEN
from conformance.invariants.restoration import AS_BEFORE
from conformance.invariants.status import STATUS_TRUTH
from conformance.invariants.stranding import NOTHING_STRANDED
from conformance.invariants.upgrade_limits import UPGRADE_LIMITS

INVARIANTS = (
    STATUS_TRUTH,
    NO_PANIC,
    NO_FORBIDDEN,
    QUIESCENCE,
    SINGLE_OWNER,
    NO_COLLISIONS,
    UPGRADE_LIMITS,
    HOOKS_RUN,
    NOTHING_STRANDED,
    AS_BEFORE,
)
