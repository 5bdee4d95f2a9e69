"""Gets a cluster and an installation for each case, and saves its results. It imports no pytest."""
