apiVersion: v1
kind: Service
metadata:
  name: collector
spec:
  selector:
    app.kubernetes.io/name: tlsmedic-collector
  ports:
    - name: runs
      port: 8899
      targetPort: runs
