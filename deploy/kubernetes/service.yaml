apiVersion: v1
kind: Service
metadata:
  name: kiln
spec:
  selector:
    app.kubernetes.io/name: kiln
  # A session lives in one daemon, so all of a client's connections must reach the same pod.
  sessionAffinity: ClientIP
  sessionAffinityConfig:
    clientIP:
      timeoutSeconds: 86400
  ports:
    - name: grpc
      port: 7788
      targetPort: grpc
