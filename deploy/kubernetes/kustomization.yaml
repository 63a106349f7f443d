apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [services.yaml, statefulset.yaml, disruption-budget.yaml, network-policy.yaml]
labels:
  - pairs: { app.kubernetes.io/name: rookery }
# Point this at wherever you pushed the image.
images:
  - { name: rookery, newTag: 0.2.0 }
