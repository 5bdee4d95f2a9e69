"""What the simulation knows of NVIDIA's operands."""
