apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: bellwire
labels:
  - pairs:
      app.kubernetes.io/name: bellwire
    includeSelectors: true

images:
  - name: bellwire
    newTag: 0.1.0

resources:
  - deployments.yaml
  - services.yaml
  - autoscalers.yaml

# Its name carries a hash of the file, so a change restarts the pods in turn.
configMapGenerator:
  - name: bellwire
    files:
      - bellwire.toml

patches:
  - path: every-deployment.yaml
    target:
      kind: Deployment
  - path: every-autoscaler.yaml
    target:
      kind: ScaledObject
