"""Code that runs inside the cluster. `conformance` ships it as data and never imports it."""
