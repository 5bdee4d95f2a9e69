title: A busy node whose GPU label goes for a while SHOULD get its operands back.
upstream: NVIDIA/gpu-operator#1469
level: advisory
setup: nvidia-driver
gpus: 1
steps:
  - run-workloads
  # As when Node Feature Discovery begins to put the device's class and id into the label.
  - relabel-node:
      labels:
        feature.node.kubernetes.io/pci-10de.present: null
        feature.node.kubernetes.io/pci-0302_10de_20b0.present: "true"
  - wait: 25
  - heal: relabel-node
  - expect: ready
