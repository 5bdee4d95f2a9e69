"""The Kubernetes API client, and helpers that read its objects. Nothing here knows NVIDIA's software."""
