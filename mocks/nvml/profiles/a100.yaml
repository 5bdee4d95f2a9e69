version: "1.0"
system:
  driver_version: "580.65.06"
  nvml_version: "13.580.65"
  cuda_version_major: 13
  cuda_version_minor: 0
  num_devices: 8
device_defaults:
  name: NVIDIA A100-SXM4-40GB
  brand: nvidia
  architecture: ampere
  compute_capability: {major: 8, minor: 0}
  memory: {total_bytes: 42949672960}
  pci: {device_id: 0x20B010DE, subsystem_id: 0x134F10DE}
  mig: {max_gpu_instances: 7}
  power: {current_draw_mw: 72000}
  thermal: {temperature_gpu_c: 33}
