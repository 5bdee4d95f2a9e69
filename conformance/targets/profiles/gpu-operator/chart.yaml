shipped_roles:
  files: ["assets/*/*.y*ml", "manifests/*/*.y*ml"]
  reason: The operator creates the roles in these files, with the account that the chart gives it.
crd_copies:
  files: ["config/crd/bases/*.yaml", "bundle/manifests/*.yaml"]
  reason: The first are generated from the API's types, and the second are what OLM installs.
needed_blocks:
  values: [clusterPolicy, gpuCluster, operator, daemonsets, driver, driver.nvidiaDriverCRD,
           toolkit, devicePlugin, gfd, dcgm, dcgmExporter]
  reason: Every installation has them. An operand among them is switched off with `enabled`, never with null.
left_alone:
  values: [defects]
  reason: Only the reference operator has it, and it chooses which operator is under test.
examples:
  - values: [extraObjects]
    examples:
      - [{apiVersion: v1, kind: ConfigMap, metadata: {name: mk0e0e01, namespace: "{{ .Release.Namespace }}"}}]
    reason: Each entry is a whole manifest, which no schema describes.
meant:
  - offences: [effect/sandbox-device-plugin-enabled-is-lost]
    reason: The operator takes an absent sandboxDevicePlugin.enabled as false.
  - offences:
      - agreement/chart-drops-cluster-policy-operator-annotations
      - agreement/chart-drops-cluster-policy-operator-labels
    reason: These values are for the operator's own Deployment. The operator reads neither field of that name.
  - offences: [agreement/chart-drops-cluster-policy-toolkit-args]
    reason: The operator does not read this field, so the chart has no reason to offer it.
  - offences: [consistency/nvidia-mig-manager-nvidia-mig-manager-lacks-read-only]
    reason: The MIG manager copies its program and configuration to the host, and runs them there.
