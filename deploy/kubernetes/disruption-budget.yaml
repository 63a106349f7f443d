apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rookery
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: rookery }
