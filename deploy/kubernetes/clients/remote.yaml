# A client on any node, with or without a GPU, through the Service.
apiVersion: v1
kind: Pod
metadata:
  name: remote-client
spec:
  restartPolicy: Never
  containers:
    - name: client
      image: kiln
      command: [kiln, doctor]
      env:
        - name: KILN_ADDRESS
          value: kiln.kiln.svc:7788
        - name: KILN_TLS_CA
          value: /etc/kiln/ca/ca.crt
        - name: KILN_TOKEN
          valueFrom:
            # Its team's own, which makes it the tenant token:vision.
            secretKeyRef:
              name: kiln-vision
              key: token
      volumeMounts:
        - name: ca
          mountPath: /etc/kiln/ca
  volumes:
    - name: ca
      configMap:
        name: kiln-ca
