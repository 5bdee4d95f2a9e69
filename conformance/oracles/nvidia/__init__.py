"""The judgements that have to know NVIDIA's operands."""
