version: "1.0"
system:
  driver_version: "580.65.06"
  nvml_version: "13.580.65"
  cuda_version_major: 13
  cuda_version_minor: 0
  num_devices: 4
device_defaults:
  name: NVIDIA T4
  brand: nvidia
  architecture: turing
  compute_capability: {major: 7, minor: 5}
  memory: {total_bytes: 17179869184}
  pci: {device_id: 0x1EB810DE, subsystem_id: 0x12A210DE}
  power: {current_draw_mw: 12000}
  thermal: {temperature_gpu_c: 33}
