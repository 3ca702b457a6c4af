# Two examples. Each runs `kiln doctor`, where yours would run a simulation.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kiln
resources:
  - local.yaml
  - remote.yaml
images:
  - name: kiln
    newTag: 0.1.0
