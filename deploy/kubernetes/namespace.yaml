apiVersion: v1
kind: Namespace
metadata:
  name: kiln
  labels:
    # No stricter level allows a hostPath, which is how pods share the socket.
    pod-security.kubernetes.io/enforce: privileged
