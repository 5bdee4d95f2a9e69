"""A released import path."""

from conformance.targets.nvidia.dra import *  # noqa: F403
