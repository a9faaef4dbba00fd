apiVersion: apps/v1
kind: Deployment
metadata:
  name: tlsmedic
spec:
  template:
    spec:
      containers:
        - name: tlsmedic
          volumeMounts:
            # As a folder, so that a new key arrives with no restart.
            - name: tlsmedic-link
              mountPath: /etc/tlsmedic/link
              readOnly: true
      volumes:
        - name: tlsmedic-link
          secret:
            secretName: tlsmedic-link
