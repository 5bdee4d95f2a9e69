"""OCI images, assembled without a daemon."""
