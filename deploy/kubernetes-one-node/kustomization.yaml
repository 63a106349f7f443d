# For test clusters only: the members may share a node, and then fail together.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
patches:
  - target: { kind: StatefulSet, name: rookery }
    patch: '[{ "op": "remove", "path": "/spec/template/spec/affinity" }]'
