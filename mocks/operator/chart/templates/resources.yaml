{{- if .Values.clusterPolicy.deployCR }}
---
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata: {name: cluster-policy}
spec: {{ pick .Values "driver" "toolkit" "devicePlugin" "gfd" "dcgm" "dcgmExporter" | toJson }}
{{- end }}
{{- if .Values.driver.nvidiaDriverCRD.enabled }}
---
apiVersion: nvidia.com/v1alpha1
kind: NVIDIADriver
metadata: {name: default}
spec: {{ toJson .Values.driver }}
{{- end }}
{{- if .Values.gpuCluster.deployCR }}
---
apiVersion: nvidia.com/v1alpha1
kind: GPUCluster
metadata: {name: gpu-cluster}
spec: {{ pick .Values "draDriver" "dcgm" "dcgmExporter" | toJson }}
{{- end }}
