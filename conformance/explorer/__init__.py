"""Inputs that are derived from the target itself."""
