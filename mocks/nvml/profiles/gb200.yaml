version: "1.0"
system:
  driver_version: "580.65.06"
  nvml_version: "13.580.65"
  cuda_version_major: 13
  cuda_version_minor: 0
  num_devices: 8
device_defaults:
  name: NVIDIA GB200
  brand: nvidia
  architecture: blackwell
  compute_capability: {major: 10, minor: 0}
  memory: {total_bytes: 206158430208}
  pci: {device_id: 0x234110DE, subsystem_id: 0x181710DE}
  mig: {max_gpu_instances: 7}
  power: {current_draw_mw: 145000}
  thermal: {temperature_gpu_c: 36}
