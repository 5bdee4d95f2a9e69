apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: nvidia}
handler: nvidia
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpu-operator}
spec:
  selector:
    matchLabels: {app: gpu-operator}
  template:
    metadata:
      labels: {app: gpu-operator}
    spec:
      serviceAccountName: gpu-operator
      tolerations: {{ toJson .Values.operator.tolerations }}
      containers:
        - name: gpu-operator
          image: {{ with .Values.operator }}{{ .repository }}/{{ .image }}:{{ .version }}{{ end }}
          env:
            - name: OPERATOR_NAMESPACE
              value: {{ .Release.Namespace }}
            - name: OWN_IMAGE
              value: {{ with .Values.operator }}{{ .repository }}/{{ .image }}:{{ .version }}{{ end }}
            - name: VALIDATOR_IMAGE
              value: {{ with .Values.validator }}{{ .repository }}/{{ .image }}:{{ .version }}{{ end }}
            - name: DEFECTS
              value: {{ join "," .Values.defects | quote }}
