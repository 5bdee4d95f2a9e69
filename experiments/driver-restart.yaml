title: The DCGM pods are replaced while the driver restarts
description: DCGM MUST see the GPUs once the driver has loaded.
extensions:
  - {name: gpu-conformance, setup: cluster-policy, upstream: "NVIDIA/gpu-operator#2854"}
controls:
  - {name: gpu-conformance, provider: {type: python, module: conformance.chaos.control}}
steady-state-hypothesis:
  title: DCGM reports every GPU
  probes:
    - type: probe
      name: the hostengine sees every GPU
      tolerance: true
      provider: {type: python, module: conformance.chaos.probes, func: hostengine_sees_all_gpus}
    - type: probe
      name: the exporter exports every GPU
      tolerance: true
      provider: {type: python, module: conformance.chaos.probes, func: exporter_exports_all_gpus}
method:
  - type: action
    name: the driver container restarts in place
    provider: {type: python, module: conformance.chaos.actions, func: restart_driver}
  - type: action
    name: the hostengine's pod is deleted
    provider:
      type: python
      module: conformance.chaos.actions
      func: delete_pod
      arguments: {operand: hostengine}
  - type: action
    name: the exporter's pod is deleted
    provider:
      type: python
      module: conformance.chaos.actions
      func: delete_pod
      arguments: {operand: exporter}
    pauses: {after: 12}  # time for a pod without a gate to start
  - type: action
    name: the driver finishes loading
    provider: {type: python, module: conformance.chaos.actions, func: heal}
rollbacks:
  - type: action
    name: heal every fault
    provider: {type: python, module: conformance.chaos.actions, func: heal}
