# The suite fills in each section's repository, image and version.
defects: []
operator: {}
validator: {}
daemonsets:
  labels: {}
clusterPolicy: {deployCR: true}
gpuCluster: {deployCR: false}
driver:
  manager: {}
  nvidiaDriverCRD: {enabled: false}
toolkit: {}
devicePlugin: {}
gfd: {}
dcgm: {enabled: false}
dcgmExporter: {}
draDriver:
  computeDomains: {enabled: true}
