"""End-to-end conformance suite for the NVIDIA GPU Operator."""
