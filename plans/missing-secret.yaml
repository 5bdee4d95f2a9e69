title: A driver whose Secret is missing MUST say that it is not ready, and recover.
upstream: NVIDIA/gpu-operator#3208
setup: nvidia-driver
steps:
  - name-missing-secret: {name: driver-env}
  - expect: not-ready
