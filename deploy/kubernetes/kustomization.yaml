apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [policy.yaml, deployment.yaml, service.yaml, network-policy.yaml]
# Uncomment to inspect TLS, after the steps in docs/deploy.md.
# components: [inspect]
images:
  # Build the Dockerfile at the project's root, push it to your registry, and name it here.
  - name: outgate
    newName: registry.example.com/outgate
    newTag: 0.1.0
