title: A Secret in use is deleted
description: An NVIDIADriver MUST recover once its deleted Secret is back.
extensions:
  - {name: gpu-conformance, setup: nvidia-driver-with-secret, upstream: "NVIDIA/gpu-operator#3208"}
controls:
  - {name: gpu-conformance, provider: {type: python, module: conformance.chaos.control}}
steady-state-hypothesis:
  title: The driver is ready
  probes:
    - type: probe
      name: the driver is not stuck
      tolerance: true
      provider: {type: python, module: conformance.chaos.probes, func: driver_is_not_stuck}
    - type: probe
      name: the driver is ready
      tolerance: true
      provider:
        type: python
        module: conformance.chaos.probes
        func: resource_is_ready
        arguments: {kind: NVIDIADriver}
method:
  - type: action
    name: the Secret is deleted
    provider: {type: python, module: conformance.chaos.actions, func: delete_secret}
  - type: action
    name: something causes a reconcile
    provider: {type: python, module: conformance.chaos.actions, func: add_inert_node_label}
  - type: probe
    name: the driver reports it
    provider:
      type: python
      module: conformance.chaos.probes
      func: resource_reports_error
      arguments: {kind: NVIDIADriver, mentioning: driver-env}
  - type: probe
    name: nothing else will prompt the controller
    provider: {type: python, module: conformance.chaos.probes, func: driver_inputs_are_quiet}
  - type: action
    name: the Secret is back
    provider: {type: python, module: conformance.chaos.actions, func: heal, arguments: {action: delete_secret}}
rollbacks:
  - type: action
    name: heal every fault
    provider: {type: python, module: conformance.chaos.actions, func: heal}
