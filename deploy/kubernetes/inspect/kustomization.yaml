# Turns TLS inspection on. Every replica signs with the one authority in the Secret `outgate-ca`, which no agent mounts.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
