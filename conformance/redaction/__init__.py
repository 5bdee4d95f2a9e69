"""Keeps credentials out of everything that is saved or printed."""

from conformance.redaction.redactor import MARKER, MASK, Redactor

__all__ = ["MARKER", "MASK", "Redactor"]
