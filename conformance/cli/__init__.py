"""The `gpu-conformance` command."""
