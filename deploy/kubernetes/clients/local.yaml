# A client of its own node's daemon, through shared memory. It needs no token.
apiVersion: v1
kind: Pod
metadata:
  name: local-client
spec:
  restartPolicy: Never
  # To take the daemon's buffers as tensors, a client must see the same GPUs.
  runtimeClassName: nvidia
  nodeSelector:
    nvidia.com/gpu.present: "true"
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
  securityContext:
    # Each user is a tenant, so give each team its own: any but the daemon's and root, who are
    # operators. The group admits it.
    runAsUser: 1000
    runAsGroup: 1000
    supplementalGroups: [7788]
  containers:
    - name: client
      image: kiln
      command: [kiln, doctor]
      env:
        - name: KILN_ADDRESS
          value: unix:///run/kiln/kiln.sock
      volumeMounts:
        - name: socket
          mountPath: /run/kiln
          readOnly: true
  volumes:
    # The folder, not the socket: each new daemon makes a new one.
    - name: socket
      hostPath:
        path: /run/kiln
        type: Directory
