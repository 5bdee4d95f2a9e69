"""A released import path. The client and the kinds are in `conformance.kube.api`."""

from conformance.kube.api import *  # noqa: F403
