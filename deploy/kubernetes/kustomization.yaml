apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kiln
resources:
  - namespace.yaml
  - daemonset.yaml
  - service.yaml
# Its name carries a hash of the file, so that a change to it replaces the pods.
configMapGenerator:
  - name: kilnd
    files:
      - kilnd.toml
# Add newName, with the place that you pushed the image to.
images:
  - name: kiln
    newTag: 0.1.0
