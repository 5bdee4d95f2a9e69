---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterpolicies.nvidia.com}
spec:
  group: nvidia.com
  scope: Cluster
  names: {kind: ClusterPolicy, plural: clusterpolicies}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                daemonsets:
                  type: object
                  properties:
                    labels: &texts {type: object, additionalProperties: {type: string}}
                    annotations: *texts
                    tolerations:
                      type: array
                      items:
                        type: object
                        properties:
                          key: {type: string}
                          operator: {type: string}
                          value: {type: string}
                          effect: {type: string}
                          tolerationSeconds: {type: integer, format: int64}
                driver:
                  type: object
                  properties:
                    manager:
                      type: object
                      properties: &container
                        repository: {type: string}
                        image: {type: string}
                        version: {type: string}
                        imagePullPolicy: {type: string, enum: [Always, IfNotPresent, Never]}
                        imagePullSecrets: {type: array, items: {type: string}}
                        env:
                          type: array
                          items: {type: object, required: [name], properties: {name: {type: string}, value: {type: string}}}
                        resources:
                          type: object
                          properties:
                            limits: &quantities
                              type: object
                              additionalProperties: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
                            requests: *quantities
                    <<: *container
                    enabled: {type: boolean}
                    useNvidiaDriverCRD: {type: boolean}
                    secretEnv: {type: string}
                    rdma: &switch {type: object, properties: {enabled: {type: boolean}}}
                toolkit: &operand
                  type: object
                  properties: {<<: *container, enabled: {type: boolean}}
                devicePlugin:
                  type: object
                  properties:
                    <<: *container
                    enabled: {type: boolean}
                    config: {type: object, properties: {name: {type: string}, default: {type: string}}}
                gfd: *operand
                dcgm: *operand
                dcgmExporter: *operand
                mig: {type: object, properties: {strategy: {type: string, enum: [none, single, mixed]}}}
                migManager:
                  type: object
                  properties: {enabled: {type: boolean}, config: {type: object, properties: {name: {type: string}}}}
                gds: *switch
                gdrcopy: *switch
                vgpuManager: *switch
                sandboxWorkloads:
                  type: object
                  properties:
                    enabled: {type: boolean}
                    defaultWorkload: {type: string, enum: [container, vm-passthrough, vm-vgpu]}
                    mode: {type: string, enum: [kubevirt, kata]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nvidiadrivers.nvidia.com}
spec:
  group: nvidia.com
  scope: Cluster
  names: {kind: NVIDIADriver, plural: nvidiadrivers}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                manager:
                  type: object
                  properties: &container
                    repository: {type: string}
                    image: {type: string}
                    version: {type: string}
                    imagePullPolicy: {type: string, enum: [Always, IfNotPresent, Never]}
                    imagePullSecrets: {type: array, items: {type: string}}
                    env:
                      type: array
                      items: {type: object, required: [name], properties: {name: {type: string}, value: {type: string}}}
                    resources:
                      type: object
                      properties:
                        limits: &quantities
                          type: object
                          additionalProperties: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
                        requests: *quantities
                <<: *container
                labels: &texts {type: object, additionalProperties: {type: string}}
                annotations: *texts
                tolerations:
                  type: array
                  items:
                    type: object
                    properties:
                      key: {type: string}
                      operator: {type: string}
                      value: {type: string}
                      effect: {type: string}
                      tolerationSeconds: {type: integer, format: int64}
                nodeSelector: *texts
                secretEnv: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gpuclusters.nvidia.com}
spec:
  group: nvidia.com
  scope: Cluster
  names: {kind: GPUCluster, plural: gpuclusters}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                daemonsets:
                  type: object
                  properties:
                    labels: &texts {type: object, additionalProperties: {type: string}}
                    annotations: *texts
                    tolerations:
                      type: array
                      items:
                        type: object
                        properties:
                          key: {type: string}
                          operator: {type: string}
                          value: {type: string}
                          effect: {type: string}
                          tolerationSeconds: {type: integer, format: int64}
                dcgm: &operand
                  type: object
                  properties: &fields
                    enabled: {type: boolean}
                    repository: {type: string}
                    image: {type: string}
                    version: {type: string}
                    imagePullPolicy: {type: string, enum: [Always, IfNotPresent, Never]}
                    imagePullSecrets: {type: array, items: {type: string}}
                    env: &env
                      type: array
                      items: {type: object, required: [name], properties: {name: {type: string}, value: {type: string}}}
                    resources:
                      type: object
                      properties:
                        limits: &quantities
                          type: object
                          additionalProperties: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
                        requests: *quantities
                dcgmExporter: *operand
                draDriver:
                  type: object
                  properties:
                    <<: *fields
                    gpus:
                      type: object
                      properties:
                        kubeletPlugin: &plugin
                          type: object
                          properties:
                            env: *env
                            healthcheck:
                              type: object
                              properties: {enabled: {type: boolean}, port: {type: integer, minimum: 1, maximum: 65535}}
                    computeDomains:
                      type: object
                      properties:
                        enabled: {type: boolean}
                        kubeletPlugin: *plugin
                        controller: {type: object, properties: {env: *env}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: computedomains.resource.nvidia.com}
spec:
  group: resource.nvidia.com
  scope: Namespaced
  names: {kind: ComputeDomain, plural: computedomains}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
