format: 1                 # optional
target: gpu-operator
version: v26.7.0
profile: seeds
workers: 2
values: [site.yaml]       # paths are relative to this file
set: {operator.logging.level: debug}
image: {exporter: registry.example.com/dcgm-exporter:4.5}
deadline: {retry: 90}
