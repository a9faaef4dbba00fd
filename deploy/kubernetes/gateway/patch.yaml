apiVersion: apps/v1
kind: Deployment
metadata:
  name: tlsmedic
spec:
  template:
    spec:
      containers:
        - name: tlsmedic
          ports:
            # Not 8899: "kubectl apply" tells ports apart by number alone.
            - name: link
              containerPort: 8898
              protocol: UDP
          volumeMounts:
            # As a folder, so that a new key arrives with no restart.
            - name: tlsmedic-link
              mountPath: /etc/tlsmedic/link
              readOnly: true
      volumes:
        - name: tlsmedic-link
          secret:
            secretName: tlsmedic-link
