apiVersion: v1
kind: Service
metadata:
  name: tlsmedic-link
spec:
  selector:
    app.kubernetes.io/name: tlsmedic
  # A link's packets must all reach the replica that holds its state.
  sessionAffinity: ClientIP
  ports:
    - name: link
      port: 8898
      targetPort: link
      protocol: UDP
