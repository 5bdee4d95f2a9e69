# What each of NVIDIA's programs needs of the pod that runs it. docs/mocks.md explains the keys.

nvidia-driver:
  source: NVIDIA/gpu-driver-container at 06a208c, nvidia-driver
  needs:
    - {privileged: true, shares_mounts: [/run/nvidia]}
    - {command: "init.*", on_the_node: [/host-etc/os-release], sees_processes: true}
    - {command: reload_nvidia_peermem, on_the_node: [/run/mellanox/drivers]}

nvidia-gds-driver: &extra-module
  source: the script of its container in the operator's assets/state-driver
  needs:
    - {privileged: true, follows_mounts: [/run/nvidia/driver]}

nvidia-gdrcopy-driver: *extra-module

driver-manager:
  source: NVIDIA/k8s-driver-manager v0.12.0, cmd/driver-manager
  needs:
    - privileged: true
      variables: [NODE_NAME, OPERATOR_NAMESPACE]
      on_the_node: [/host, /sys]
      shares_mounts: [/run/nvidia]
      in_the_cluster: [get nodes, patch nodes]
      in_its_namespace: [list pods]
    - when: {ENABLE_GPU_POD_EVICTION: "true|"}
      in_the_cluster: [list pods, create pods/eviction]
    - {since: v0.12.0, in_the_cluster: [list pods]}
    - since: v0.12.0
      when: {ENABLE_GPU_POD_EVICTION: "true|"}
      in_the_cluster: [get resourceclaims.resource.k8s.io]

vfio-manage:
  source: NVIDIA/k8s-driver-manager v0.12.0, internal/nvpassthrough
  needs:
    - {privileged: true, writes: [/sys], on_the_node: [$HOST_ROOT]}
    - {since: v0.10.0, on_the_node: [/lib/modules]}

nvidia-toolkit:
  source: NVIDIA/nvidia-container-toolkit at d34b3046, cmd/nvidia-ctk-installer
  needs:
    - privileged: true
      sees_processes: true
      on_the_node: [/host, $RUNTIME_SOCKET, $CONTAINERD_SOCKET]
      writes: [$ROOT, $RUNTIME_CONFIG, $RUNTIME_DROP_IN_CONFIG, $TOOLKIT_PID_FILE]
    - {when: {CDI_ENABLED: "true"}, writes: [/var/run/cdi]}
    - {since: v1.16.0, follows_mounts: [/driver-root]}

nvidia-validator:
  source: NVIDIA/gpu-operator v26.7.0, cmd/nvidia-validator
  needs:
    - {when: {COMPONENT: "(?!metrics).+"}, writes: [/run/nvidia/validations]}
    - {when: {COMPONENT: driver}, follows_mounts: [/host]}
    - {when: {COMPONENT: driver, OPERATOR_NAMESPACE: .+}, in_its_namespace: [list daemonsets.apps]}
    - {when: {COMPONENT: driver, DRIVER_INSTALL_DIR_CTR_PATH: ""}, follows_mounts: [/run/nvidia/driver]}
    - {when: {COMPONENT: driver}, follows_mounts: [$DRIVER_INSTALL_DIR_CTR_PATH]}
    - {when: {COMPONENT: cuda|plugin}, variables: [NODE_NAME, OPERATOR_NAMESPACE]}
    - when: {COMPONENT: cuda, WITH_WORKLOAD: "true|"}
      in_its_namespace: [get pods, list pods, create pods, delete pods, get daemonsets.apps]
    - when: {COMPONENT: plugin|metrics|cc-manager|vfio-pci|vgpu-manager|vgpu-devices}
      variables: [NODE_NAME]
      in_the_cluster: [get nodes]
    - {when: {COMPONENT: vgpu-manager}, follows_mounts: [/host, /run/nvidia/driver]}
    - {when: {COMPONENT: metrics}, variables: [METRICS_PORT], on_the_node: [/run/nvidia/validations]}

nvidia-device-plugin:
  source: NVIDIA/k8s-device-plugin v0.20.0, cmd/nvidia-device-plugin
  needs:
    - {writes: [/var/lib/kubelet/device-plugins], files: [CONFIG_FILE]}
    - {when: {DEVICE_LIST_STRATEGY: .*cdi.*}, writes: [/var/run/cdi]}
    - {when: {MPS_ROOT: .+}, on_the_node: [/mps, /dev/shm]}
    - {since: v0.16.0, follows_mounts: [/driver-root, /host]}

mps-control-daemon:
  source: NVIDIA/k8s-device-plugin v0.20.0, cmd/mps-control-daemon
  needs:
    - {command: mount-shm, privileged: true, shares_mounts: [/mps]}
    - {command: "", writes: [/mps, /dev/shm], files: [CONFIG_FILE]}

config-manager:
  source: NVIDIA/k8s-device-plugin v0.20.0, cmd/config-manager
  needs:
    - variables: [NODE_NAME, CONFIG_FILE_SRCDIR, CONFIG_FILE_DST]
      files: [CONFIG_FILE_SRCDIR, CONFIG_FILE_DST]
      in_the_cluster: [list nodes, watch nodes]
    - {when: {SEND_SIGNAL: "true|"}, signals: PROCESS_TO_SIGNAL}

gpu-feature-discovery:
  source: NVIDIA/k8s-device-plugin v0.20.0, cmd/gpu-feature-discovery
  needs:
    - {files: [CONFIG_FILE]}
    - {when: {USE_NODE_FEATURE_API: "false"}, writes: [/etc/kubernetes/node-feature-discovery/features.d]}
    - &node-feature
      when: {USE_NODE_FEATURE_API: "true"}
      variables: [NODE_NAME, NAMESPACE]
      in_its_namespace:
        [get nodefeatures.nfd.k8s-sigs.io, create nodefeatures.nfd.k8s-sigs.io, update nodefeatures.nfd.k8s-sigs.io]
    - {<<: *node-feature, since: v0.19.0, when: {USE_NODE_FEATURE_API: ""}}
    - {since: v0.19.0, when: {USE_NODE_FEATURE_API: "true|", POD_NAME: .+}, in_its_namespace: [get pods]}

nvidia-mig-manager:
  source: NVIDIA/mig-parted v0.15.0, cmd/nvidia-mig-manager and pkg/mig/reconfigure
  needs:
    - privileged: true
      variables: [NODE_NAME, DEFAULT_GPU_CLIENTS_NAMESPACE]
      files: [CONFIG_FILE, DEFAULT_CONFIG_FILE, GPU_CLIENTS_FILE]
      on_the_node: [/host, /sys]
      in_the_cluster: [get nodes, list nodes, watch nodes, patch nodes]
      in_its_namespace: [list pods, delete pods]
    - {when: {CDI_ENABLED: "true"}, writes: [/var/run/cdi]}
    - since: v0.14.0
      when: {CONFIG_FILE: ""}
      variables: [POD_NAME, POD_NAMESPACE]
      in_its_namespace: [get pods, get configmaps, create configmaps, update configmaps]
    - {since: v0.15.0, in_the_cluster: [list pods]}

nvidia-k8s-vgpu-dm:
  source: NVIDIA/vgpu-device-manager v0.5.0, cmd/nvidia-k8s-vgpu-dm
  needs:
    - privileged: true
      variables: [NODE_NAME, NAMESPACE, CONFIG_FILE, DEFAULT_VGPU_CONFIG]
      files: [CONFIG_FILE]
      writes: [/sys]
      in_the_cluster: [get nodes, list nodes, watch nodes, update nodes]
      in_its_namespace: [list pods]

nvidia-kubevirt-gpu-device-plugin:
  source: NVIDIA/kubevirt-gpu-device-plugin at d26f2374, pkg/device_plugin and its Dockerfile
  needs:
    - {writes: [/var/lib/kubelet/device-plugins], on_the_node: [/dev/vfio]}
    - {since: v1.5.0, has_no_shell: true}

nvidia-sandbox-device-plugin:
  source: NVIDIA/sandbox-device-plugin at edb816e5, pkg/device_plugin
  needs:
    - {writes: [/var/lib/kubelet/device-plugins, /var/run/cdi]}
    - since: v0.0.2
      variables: [NODE_NAME, POD_NAMESPACE, POD_SERVICE_ACCOUNT]
      in_the_cluster: [get nodes]
      in_its_namespace: [get pods, create pods, delete pods]

k8s-cc-manager:
  source: NVIDIA/k8s-cc-manager v0.4.3, main.py and its Dockerfile
  needs:
    - privileged: true
      variables: [NODE_NAME]
      writes: [/sys]
      in_the_cluster: [get nodes, watch nodes, patch nodes]
    - since: v0.2.0
      in_its_namespace: [list pods]
      assumes: {OPERATOR_NAMESPACE: that it runs in the namespace gpu-operator}
    - {since: v0.3.1, has_no_shell: true, writes: [/run/nvidia/validations]}
