title: The hostengine starts without the module
description: DCGM MUST see the GPUs again once the module is loaded.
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
    name: the module is unloaded
    provider: {type: python, module: conformance.chaos.actions, func: unload_module}
  - type: action
    name: the hostengine restarts
    provider:
      type: python
      module: conformance.chaos.actions
      func: kill_container
      arguments: {operand: hostengine}
  - type: probe
    name: it sees no GPUs
    provider: {type: python, module: conformance.chaos.probes, func: hostengine_sees_no_gpus}
  - type: action
    name: the module is loaded
    provider: {type: python, module: conformance.chaos.actions, func: heal}
rollbacks:
  - type: action
    name: heal every fault
    provider: {type: python, module: conformance.chaos.actions, func: heal}
