apiVersion: v1
kind: Service
metadata:
  name: tlsmedic
spec:
  selector:
    app.kubernetes.io/name: tlsmedic
  ports:
    - name: proxy
      port: 8899
      targetPort: proxy
      # A service mesh must pass the bytes on, and not read them as HTTP.
      appProtocol: tcp
