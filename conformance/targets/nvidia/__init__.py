"""What only NVIDIA's software has: its operands, labels and ways of offering GPUs."""
