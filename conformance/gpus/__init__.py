"""What NVIDIA's operands make of a node's GPUs, as pure functions.

The stand-ins, the simulated kubelets and the checks all use it. It runs in pods too, so it imports nothing else.
"""
