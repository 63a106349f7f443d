apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rookery
spec:
  serviceName: rookery-peers
  replicas: 3
  # No pod is ready alone, and a new ensemble is founded only when all are up.
  podManagementPolicy: Parallel
  # In a rolling update, lets clients and DNS find one pod before the next goes.
  minReadySeconds: 5
  selector:
    matchLabels: { app.kubernetes.io/name: rookery }
  template:
    metadata:
      labels: { app.kubernetes.io/name: rookery }
      annotations: { prometheus.io/scrape: 'true', prometheus.io/port: '8080' }
    spec:
      automountServiceAccountToken: false
      # The Service's variables would be named ROOKERY_*, as ours are.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      # Two voters on one node would lose the quorum with it, so a pod with no node of its own waits.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: rookery }
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: rookery }
      containers:
        - name: rookery
          image: rookery
          command: [/opt/rookery/entrypoint.sh]
          env:
            # The member's id is the pod's ordinal plus one.
            - name: ROOKERY_POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - name: ZOO_SERVERS
              value: >-
                server.1=rookery-0.rookery-peers.$(NAMESPACE).svc:2888:3888;2181
                server.2=rookery-1.rookery-peers.$(NAMESPACE).svc:2888:3888;2181
                server.3=rookery-2.rookery-peers.$(NAMESPACE).svc:2888:3888;2181
            - name: ZOO_DATA_LOG_DIR
              value: /data
            - name: ZOO_CFG_EXTRA
              value: >-
                quorumListenOnAllIPs=true
                admin.serverAddress=0.0.0.0
                admin.serverPort=8080
                rookery.peerSecretFile=/secret/peer-secret
          ports:
            - { name: client, containerPort: 2181 }
            - { name: peer, containerPort: 2888 }
            - { name: admin, containerPort: 8080 }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 2
            timeoutSeconds: 2
          # Ignores the quorum: a restart cannot bring one back.
          livenessProbe:
            httpGet: { path: /livez, port: admin }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # No CPU limit: throttling would look like a silent leader.
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
            # With a subPath, the kubelet would not update the file when the secret rotates.
            - { name: secret, mountPath: /secret, readOnly: true }
      volumes:
        - name: tmp
          emptyDir: { sizeLimit: 16Mi }
        - name: secret
          secret: { secretName: rookery }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
