# What the explorer cannot derive from the DRA driver itself. docs/exploring.md explains the keys.

setups: [dra]

status:
  field: status
  ready: Ready
  settled: [Ready]
  error_condition: Error
  reasons_of_a_rollout: []
  never_ready: [ComputeDomain, ComputeDomainClique]  # a domain is ready only once workloads have joined it

instances:
  examples:
    - kind: ComputeDomain
      name: single
      spec: {numNodes: 0, channel: {resourceClaimTemplate: {name: single-channel}, allocationMode: Single}}
    - kind: ComputeDomain
      name: all
      spec: {numNodes: 2, channel: {resourceClaimTemplate: {name: all-channels}, allocationMode: All}}

meant: []
