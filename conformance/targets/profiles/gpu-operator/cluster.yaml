# What the explorer cannot derive from the GPU Operator itself. docs/exploring.md explains the keys.

setups: [cluster-policy, nvidia-driver, gpu-cluster]

variants:  # each with the node labels that choose something in it
  mig: [{nvidia.com/mig.config: all-1g.5gb}, {nvidia.com/mig.config: all-3g.20gb}]
  time-slicing: [{nvidia.com/device-plugin.config: renamed}, {nvidia.com/device-plugin.config: mps-quarters}]
  mps: [{nvidia.com/device-plugin.config: whole}]
  passthrough: [{nvidia.com/gpu.workload.config: container}]
  vgpu: [{nvidia.com/vgpu.config: A100X-4C}, {nvidia.com/gpu.workload.config: vm-passthrough}]
  kata: [{nvidia.com/cc.mode: "off"}]
  host-driver: []
  rhel: [{feature.node.kubernetes.io/kernel-version.full: 5.14.0-611.el9.x86_64}]
  driver-extras: []
  openshift: []

status:
  field: state
  ready: ready
  settled: [ready, ignored, disabled]
  error_condition: Error
  reasons_of_a_rollout: ["*NotReady"]
  never_ready: [ComputeDomain, ComputeDomainClique]

calm:
  values:
    driver: {upgradePolicy: {autoUpgrade: false}}
  reason: A driver upgrade moves on a timer of two minutes. The profile `upgrade` judges it.

volatile:
  - keys: [nvidia.com/gpu-driver-upgrade-state, "nvidia.com/gpu-driver-upgrade-*-start-time", "nvidia.com/gpu-driver-upgrade.*"]
    reason: The upgrade controller writes them on its own timer.
  - keys: ["nvidia.com/*.state"]
    reason: The managers of MIG, vGPUs and confidential computing write them, and leave them.
  - keys: [nvidia.com/mig.config]
    beside: nvidia.com/gpu.deploy.sandbox-validator
    reason: A node for virtual machines has it if it ever ran containers. It is the administrator's from then on.
  - keys: ["volumes.kubernetes.io/*", "node.alpha.kubernetes.io/*", "csi.volume.kubernetes.io/*"]
    reason: They are the kubelet's.

needs_more:
  - fields: [ClusterPolicy.driver.enabled, ClusterPolicy.driver.useNvidiaDriverCRD, NVIDIADriver.default, NVIDIADriver.driverType]
    reason: The nodes then need a driver from elsewhere.
  - fields: ["*.cdi.nriPluginEnabled"]
    reason: The mock nodes give GPUs to operands only through a runtime class.

left_to_nodes:
  - label: nvidia.com/gpu.deploy.vgpu-manager
    unless: ClusterPolicy.vgpuManager.enabled
    reason: The node then needs a vGPU manager of its own.
  - label: nvidia.com/gpu.deploy.vfio-manager
    unless: ClusterPolicy.vfioManager.enabled
    reason: The node then has to bind its GPUs to vfio-pci itself.

labels:
  - changes:
      - {nvidia.com/gpu.deploy.operands: "false"}
      - {feature.node.kubernetes.io/kernel-version.full: 6.8.0-mock}
      - {feature.node.kubernetes.io/pci-10de.present: "false"}
      - {feature.node.kubernetes.io/pci-10de.present: null, feature.node.kubernetes.io/pci-0302_10de.present: "true"}
    reason: The operator reads them, and no object of a default installation shows that.

labels_of_pools:
  - changes:
      - {feature.node.kubernetes.io/system-os_release.VERSION_ID: "24.04"}
      - feature.node.kubernetes.io/system-os_release.ID: rhel
        feature.node.kubernetes.io/system-os_release.VERSION_ID: "9.4"
        feature.node.kubernetes.io/system-os_release.VERSION_ID.major: "9"
        feature.node.kubernetes.io/kernel-version.full: 5.14.0-427.13.1.el9_4.x86_64
      - feature.node.kubernetes.io/system-os_release.ID: sles
        feature.node.kubernetes.io/system-os_release.VERSION_ID: "15.6"
        feature.node.kubernetes.io/system-os_release.VERSION_ID.major: "15"
        feature.node.kubernetes.io/kernel-version.full: 6.4.0-150600.23.25-default
    also_with:
      ClusterPolicy: {driver: {usePrecompiled: true}}
    reason: Nodes that differ in these need drivers of their own, and a precompiled driver is for one kernel.

labels_of_modes:
  - changes:
      - {nvidia.com/gpu.workload.config: vm-passthrough}
      - {nvidia.com/gpu.workload.config: vm-vgpu}
      - {nvidia.com/gpu.workload.config: container}
    reason: It reads this one only while sandbox workloads are on.

instances:
  examples:  # each is tried where no resource of its kind is installed
    - kind: NVIDIADriver
      name: beside
      spec:
        driverType: gpu
        repository: gpu-conformance.invalid/images
        image: driver
        version: 1.0.0
        manager: {repository: gpu-conformance.invalid/images, image: driver-manager, version: 1.0.0}
  unlike_the_installed: {default: null}  # a second default is a conflict, which `twin` tries

meant:
  - offences: [history/node-nvidia-com-gpu-deploy-mig-manager]
    reason: A node that could do MIG does not cease to, and its MIG labels are the administrator's from then on.
  - offences: [effect/cluster-policy-operator-metrics-service-monitor-enabled]
    reason: The operator logs that it cannot be switched off.
  - offences: ["effect/*-upgrade-policy-*"]
    reason: It acts only during a driver upgrade, which the profile `upgrade` judges.
  - offences: [effect/cluster-policy-operator-labels, effect/cluster-policy-operator-annotations]
    reason: The chart puts them on the operator's own pod.
  - offences: ["locality/gpucluster-dra-driver-image-pull-*-strays"]
    reason: A GPUCluster has no block for its validator, which pulls as the DRA driver does.
  - offences: [effect/nvidiadriver-default]
    reason: It matters only beside another NVIDIADriver.
  - offences: [effect/cluster-policy-operator-use-ocp-driver-toolkit]
    reason: It acts only on OpenShift.
  - offences: [effect/cluster-policy-ignores-variables]
    inputs: [ClusterPolicy.driver.env DRIVER_CONFIG_DIGEST, ClusterPolicy.driver.manager.env DRIVER_CONFIG_DIGEST]
    reason: The operator computes it, to tell the driver manager whether to install again.
  - offences: ["effect/*-dcgm-exporter-annotations-places"]
    reason: They are for the exporter's pods alone.
  - offences: ["agreement/*-host-paths-*-places"]
    reason: A ClusterPolicy and a GPUCluster have different operands, which take a path in different ways.
  - offences: ["consistency/*-lacks-read-only"]
    inputs: [/dev/log]
    reason: It is a socket, which a read-only mount does not restrict.
