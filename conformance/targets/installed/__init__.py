"""A target on a cluster: installing it, and the checks that any operand or resource offers."""
