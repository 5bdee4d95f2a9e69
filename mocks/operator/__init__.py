"""A small operator with switchable defects, so that the suite can prove its scenarios on any machine."""
