version: "1.0"
system:
  driver_version: "580.65.06"
  nvml_version: "13.580.65"
  cuda_version_major: 13
  cuda_version_minor: 0
  num_devices: 8
device_defaults:
  name: NVIDIA H100 80GB HBM3
  brand: nvidia
  architecture: hopper
  compute_capability: {major: 9, minor: 0}
  memory: {total_bytes: 85899345920}
  pci: {device_id: 0x233010DE, subsystem_id: 0x16C110DE}
  mig: {max_gpu_instances: 7}
  power: {current_draw_mw: 95000}
  thermal: {temperature_gpu_c: 33}
