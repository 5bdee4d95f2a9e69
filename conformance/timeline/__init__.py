"""Recording what happens on a cluster, and waiting on that record."""
