{{- /* A block's fields that the CRDs know, and those named after it. A version stays text. */}}
{{- define "block" }}
{{- $block := first . }}
{{- $known := dict "version" (toString (default "" $block.version)) }}
{{- range concat (list "repository" "image" "imagePullPolicy" "imagePullSecrets" "env" "resources") (rest .) }}
{{- if hasKey $block . }}{{ $_ := set $known . (get $block .) }}{{ end }}
{{- end }}
{{- toJson $known }}
{{- end }}
{{- $pods := pick .Values.daemonsets "labels" "annotations" "tolerations" }}
{{- $driver := include "block" (list .Values.driver "secretEnv") | fromJson }}
{{- $_ := set $driver "manager" (include "block" (list .Values.driver.manager) | fromJson) }}
{{- if .Values.clusterPolicy.deployCR }}
---
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata: {name: cluster-policy}
spec:
  daemonsets: {{ toJson $pods }}
  {{- $switches := dict "enabled" .Values.driver.enabled "useNvidiaDriverCRD" .Values.driver.nvidiaDriverCRD.enabled }}
  driver: {{ merge $switches $driver (pick .Values.driver "rdma") | toJson }}
  {{- $plugin := include "block" (list .Values.devicePlugin "enabled") | fromJson }}
  {{- with .Values.devicePlugin.config }}{{ $_ := set $plugin "config" (pick . "name" "default") }}{{ end }}
  devicePlugin: {{ toJson $plugin }}
  {{- range list "toolkit" "gfd" "dcgm" "dcgmExporter" }}
  {{ . }}: {{ include "block" (list (get $.Values .) "enabled") }}
  {{- end }}
  {{- /* The rest of the stack has no defaults, and is passed on as it is given. */}}
  {{- range $name, $block := pick .Values "mig" "migManager" "gds" "gdrcopy" "sandboxWorkloads" "vgpuManager" }}
  {{ $name }}: {{ toJson $block }}
  {{- end }}
{{- end }}
{{- if and .Values.driver.enabled .Values.driver.nvidiaDriverCRD.enabled }}
---
apiVersion: nvidia.com/v1alpha1
kind: NVIDIADriver
metadata: {name: default}
spec: {{ merge dict $driver $pods (ternary dict (pick .Values.driver "nodeSelector") (has "chart-drops-field" .Values.defects)) | toJson }}
{{- end }}
{{- if .Values.gpuCluster.deployCR }}
---
apiVersion: nvidia.com/v1alpha1
kind: GPUCluster
metadata: {name: gpu-cluster}
spec:
  daemonsets: {{ toJson $pods }}
  draDriver: {{ include "block" (list .Values.draDriver "enabled" "gpus" "computeDomains") }}
  dcgm: {{ include "block" (list .Values.dcgm "enabled") }}
  dcgmExporter: {{ include "block" (list .Values.dcgmExporter "enabled") }}
{{- end }}
