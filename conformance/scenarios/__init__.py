"""The claims, one behaviour each."""
