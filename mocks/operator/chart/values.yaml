# The suite fills in each section's repository, image and version.
defects: []
operator: {tolerations: []}
validator: {}
daemonsets:
  labels: {}
  annotations: {}
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
clusterPolicy: {deployCR: true}
gpuCluster: {deployCR: false}
driver:
  manager: &container {imagePullPolicy: IfNotPresent, imagePullSecrets: [], env: [], resources: {}}
  <<: *container
  enabled: true
  secretEnv: ""
  nvidiaDriverCRD: {enabled: false}
toolkit: {<<: *container, enabled: true}
devicePlugin: {<<: *container, enabled: true}
gfd: {<<: *container, enabled: true}
dcgm: {<<: *container, enabled: false}
dcgmExporter: {<<: *container, enabled: true}
draDriver:
  <<: *container
  enabled: true
  computeDomains: {enabled: true}
