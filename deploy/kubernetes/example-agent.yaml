# What an agent's pod needs. Not part of the kustomization: copy these fields into your own workload.
apiVersion: v1
kind: Pod
metadata:
  name: example-agent
  labels: { outgate: pinned }
spec:
  automountServiceAccountToken: false
  dnsPolicy: None
  dnsConfig:
    nameservers: [10.96.0.53]
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: { type: RuntimeDefault }
  containers:
    - name: agent
      image: docker.io/library/node:24-bookworm
      command: [sleep, infinity]
      env:
        # One port for all traffic and hooks, because the Service keeps a client on one replica only for each port.
        - { name: HTTPS_PROXY, value: "http://10.96.0.53:3128" }
        - { name: HTTP_PROXY, value: $(HTTPS_PROXY) }
        - { name: https_proxy, value: $(HTTPS_PROXY) }
        - { name: http_proxy, value: $(HTTPS_PROXY) }
        - { name: NO_PROXY, value: "localhost,127.0.0.1" }
        - { name: no_proxy, value: $(NO_PROXY) }
        - { name: NODE_USE_ENV_PROXY, value: "1" }
      # The two ConfigMaps exist only where inspection is on.
      envFrom:
        - configMapRef: { name: outgate-trust-env, optional: true }
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: trust, mountPath: /trust, readOnly: true }
  volumes:
    - name: trust
      configMap: { name: outgate-trust, optional: true }
