"""Pinned third-party programs, fetched into a cache on first use."""
