apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yml, autoscaler.yml]
images:
  # Build the Dockerfile, push it to your registry, and name it here.
  - {name: vino, newName: vino, newTag: 0.3.0}
