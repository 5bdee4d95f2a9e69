apiVersion: v2
name: reference-operator
description: The suite's own operator. It takes the same values as the GPU Operator where scenarios set them.
version: 0.1.0
