# The suite adds the nodes and, for time compression, feature gates and kubelet settings.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  apiServerAddress: 127.0.0.1
# No patch names an apiVersion: kind would skip it for any other, and converts the flags of one that names none.
kubeadmConfigPatches:
  # On a busy machine a lost lease would end the only replica.
  - |
    kind: ClusterConfiguration
    controllerManager:
      extraArgs: {leader-elect: "false", kube-api-qps: "200", kube-api-burst: "400"}
    scheduler:
      extraArgs: {leader-elect: "false"}
  - |
    kind: KubeletConfiguration
    failCgroupV1: false
    serializeImagePulls: false
    registryPullQPS: 0
