apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rookery
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: rookery }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: peer }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: rookery }
    - ports: [{ port: client }, { port: admin }]
