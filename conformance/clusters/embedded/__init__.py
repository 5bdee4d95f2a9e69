"""A cluster of plain processes in private namespaces. It needs Linux and root, and no Docker."""
