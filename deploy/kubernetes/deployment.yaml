apiVersion: apps/v1
kind: Deployment
metadata:
  name: outgate
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: outgate }
  template:
    metadata:
      labels: { app.kubernetes.io/name: outgate }
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set OUTGATE_* variables of its own, named after the Service.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10053
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: outgate }
      containers:
        - name: outgate
          image: outgate
          args: [serve]
          env:
            - { name: OUTGATE_POLICY, value: /etc/outgate/outgate.yaml }
            - { name: OUTGATE_DATA, value: /data }
            - { name: OUTGATE_KEEP_SIZE, value: 256MB }
            - { name: OUTGATE_PROXY, value: "0.0.0.0:3128" }
            - { name: OUTGATE_ADMIN, value: "0.0.0.0:3129" }
            - { name: OUTGATE_AGENT_PROXY, value: "0.0.0.0:3130" }
            - { name: OUTGATE_RUNTIME_PROXY, value: "0.0.0.0:3131" }
            # Each client is an agent's runtime, so what it does before its model has answered is the runtime's doing.
            - { name: OUTGATE_REMOTE_RUNTIMES, value: "true" }
            - { name: OUTGATE_DNS, value: "0.0.0.0:5300" }
          # OUTGATE_ADMIN_TOKEN, and any other setting that is yours, such as a collector or a parent proxy.
          envFrom:
            - secretRef: { name: outgate }
          ports:
            - { name: proxy, containerPort: 3128 }
            - { name: admin, containerPort: 3129 }
            - { name: agent-proxy, containerPort: 3130 }
            - { name: runtime-proxy, containerPort: 3131 }
            - { name: dns, containerPort: 5300, protocol: UDP }
            - { name: dns-tcp, containerPort: 5300 }
          readinessProbe:
            httpGet: { path: /healthz, port: admin }
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
          lifecycle:
            # Nodes go on sending new connections for a moment after a pod has left the Service.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # No subPath: with one, a changed ConfigMap never reaches the pod.
            - { name: policy, mountPath: /etc/outgate, readOnly: true }
            - { name: store, mountPath: /data }
      volumes:
        - name: policy
          configMap: { name: outgate-policy }
        # Each replica's store goes with its pod. The lasting record is the log, or your OTLP collector.
        - name: store
          emptyDir: { sizeLimit: 1Gi }
---
# Agents have no network without outgate, so a node drain takes one replica at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: outgate }
