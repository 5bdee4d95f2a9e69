title: Two health services get one port
description: Colliding ports MUST NOT reach the running DRA plugins.
extensions:
  - {name: gpu-conformance, setup: gpu-cluster, upstream: "NVIDIA/gpu-operator#2979"}
controls:
  - {name: gpu-conformance, provider: {type: python, module: conformance.chaos.control}}
steady-state-hypothesis:
  title: The DRA plugins run undisturbed
  probes:
    - type: probe
      name: the plugins are undisturbed
      tolerance: true
      provider:
        type: python
        module: conformance.chaos.probes
        func: operand_is_undisturbed
        arguments: {operand: dra-plugins}
method:
  - type: action
    name: both plugins get port 52000
    provider:
      type: python
      module: conformance.chaos.actions
      func: collide_ports
      arguments: {gpus: 52000, compute_domains: 52000}
  - type: probe
    name: the operator has reacted
    provider:
      type: python
      module: conformance.chaos.probes
      func: resource_is_not_ready
      arguments: {kind: GPUCluster}
rollbacks:
  - type: action
    name: heal every fault
    provider: {type: python, module: conformance.chaos.actions, func: heal}
