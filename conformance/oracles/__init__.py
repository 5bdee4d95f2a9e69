"""Judgements of a settled cluster: convergence, effects, equivalence and health."""
