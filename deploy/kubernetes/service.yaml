apiVersion: v1
kind: Service
metadata:
  name: outgate
spec:
  # Fixed, because a pod names its resolver by address. Pick a free one from your cluster's Service range,
  # and use the same in your agents' pods.
  clusterIP: 10.96.0.53
  selector: { app.kubernetes.io/name: outgate }
  # A client's model calls, its hooks and the requests that they explain must reach the same replica. Affinity is kept
  # for each port by itself, so a client sends them all to one.
  sessionAffinity: ClientIP
  ports:
    - { name: proxy, port: 3128, targetPort: proxy }
    - { name: agent-proxy, port: 3130, targetPort: agent-proxy }
    - { name: runtime-proxy, port: 3131, targetPort: runtime-proxy }
    - { name: dns, port: 53, targetPort: dns, protocol: UDP }
    - { name: dns-tcp, port: 53, targetPort: dns-tcp }
---
# Resolves to every replica, so that Prometheus scrapes each.
apiVersion: v1
kind: Service
metadata:
  name: outgate-admin
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: outgate }
  ports:
    - { name: admin, port: 3129, targetPort: admin }
