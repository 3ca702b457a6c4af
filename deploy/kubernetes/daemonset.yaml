apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kiln
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kiln
  # The new pod stands by, and is ready, before the old one gets SIGTERM and hands over the socket.
  # Both run on the node at once, so neither can have a hostPort.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kiln
    spec:
      # The runtime class brings in every GPU. None is claimed as a resource, which would keep it
      # from the clients and from an upgrade's second pod.
      runtimeClassName: nvidia
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      # Evicting it would end every session on the node.
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 86430
      # Clients' code runs here.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pod's own first process then reaps what a killed worker leaves behind.
      shareProcessNamespace: true
      securityContext:
        runAsUser: 7788
        runAsGroup: 7788
        fsGroup: 7788
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The kubelet makes a hostPath for root, and does not apply fsGroup to it.
        - name: own-socket-folder
          image: kiln
          command: [chown, "7788:7788", /run/kiln]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [CHOWN]
          volumeMounts:
            - name: socket
              mountPath: /run/kiln
      containers:
        - name: kilnd
          image: kiln
          args: [--config, /etc/kiln/config/kilnd.toml]
          ports:
            - name: grpc
              containerPort: 7788
            - name: health
              containerPort: 7789
            - name: metrics
              containerPort: 7790
          startupProbe:
            grpc:
              port: 7789
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            grpc:
              port: 7789
            periodSeconds: 5
            timeoutSeconds: 5
          # A restart loses every session, so it takes a minute of failures. It asks at the socket,
          # since a daemon that drains gives up its ports, and must live on.
          livenessProbe:
            exec:
              command: [sh, -c, "kiln adapters --json | grep -qE 'STATE_(STARTING|SERVING)'"]
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
            terminationGracePeriodSeconds: 30
          # There is no limit: the daemon's own refuse one request, where the pod's would kill it.
          resources:
            requests:
              cpu: "1"
              memory: 2Gi
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: socket
              mountPath: /run/kiln
            - name: config
              mountPath: /etc/kiln/config
            - name: tls
              mountPath: /etc/kiln/tls
            - name: token
              mountPath: /etc/kiln/token
            - name: cache
              mountPath: /var/cache/kiln
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: socket
          hostPath:
            path: /run/kiln
            type: DirectoryOrCreate
        - name: config
          configMap:
            name: kilnd
        - name: tls
          secret:
            secretName: kiln-tls
            defaultMode: 0440
        - name: token
          secret:
            secretName: kiln-token
            defaultMode: 0440
        - name: cache
          emptyDir: {}
        - name: tmp
          emptyDir: {}
