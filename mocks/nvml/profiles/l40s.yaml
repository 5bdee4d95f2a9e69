version: "1.0"
system:
  driver_version: "580.65.06"
  nvml_version: "13.580.65"
  cuda_version_major: 13
  cuda_version_minor: 0
  num_devices: 8
device_defaults:
  name: NVIDIA L40S
  brand: nvidia
  architecture: ada_lovelace
  compute_capability: {major: 8, minor: 9}
  memory: {total_bytes: 51539607552}
  pci: {device_id: 0x26B510DE, subsystem_id: 0x169710DE}
  power: {current_draw_mw: 45000}
  thermal: {temperature_gpu_c: 32}
