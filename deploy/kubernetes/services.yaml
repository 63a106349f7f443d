# Gives each pod its name. A pod is ready only once it has a quorum, so the names must resolve before that.
apiVersion: v1
kind: Service
metadata:
  name: rookery-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: rookery }
  ports:
    - { name: peer, port: 2888, targetPort: peer }
    - { name: client, port: 2181, targetPort: client }
    - { name: admin, port: 8080, targetPort: admin }
---
apiVersion: v1
kind: Service
metadata:
  name: rookery
spec:
  selector: { app.kubernetes.io/name: rookery }
  ports:
    - { name: client, port: 2181, targetPort: client }
