# The kind and the name are placeholders: the target in kustomization.yaml picks the workloads.
apiVersion: batch/v1
kind: Job
metadata:
  name: any
spec:
  template: &pod
    spec:
      initContainers:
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
  jobTemplate: # of a CronJob
    spec:
      template: *pod
