apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reference-gpu-operator}
rules:
  - {apiGroups: [nvidia.com], resources: ["*"], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [get]}
  - {apiGroups: [apps], resources: [daemonsets, deployments], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reference-operands}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, update]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [get, create, update]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [get, list, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reference-domains}
rules:
  - {apiGroups: [resource.nvidia.com], resources: [computedomains], verbs: [list, watch, patch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get, create, deletecollection]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [get, create, deletecollection]}
{{- range list "gpu-operator" "operands" "domains" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ . }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reference-{{ . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reference-{{ . }}}
subjects:
  - {kind: ServiceAccount, name: {{ . }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
