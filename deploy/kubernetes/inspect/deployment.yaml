apiVersion: apps/v1
kind: Deployment
metadata:
  name: outgate
spec:
  template:
    spec:
      containers:
        - name: outgate
          env:
            - { name: OUTGATE_INSPECT, value: "true" }
            - { name: OUTGATE_CA_FILE, value: /etc/outgate-ca/authority.pem }
          volumeMounts:
            - { name: authority, mountPath: /etc/outgate-ca, readOnly: true }
      volumes:
        - name: authority
          # 288 is mode 0440: readable through the pod's fsGroup alone.
          secret: { secretName: outgate-ca, defaultMode: 288 }
