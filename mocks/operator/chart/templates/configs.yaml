{{- with .Values.devicePlugin.config }}
{{- if .create }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ toJson .name }}}
data: {{ toJson .data }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: default-vgpu-devices-config}
data:
  config.yaml: |
    version: v1
    vgpu-configs:
      default: [{devices: all, vgpu-devices: {A100X-20C: 2}}]
      A100X-4C: [{devices: all, vgpu-devices: {A100X-4C: 10}}]
