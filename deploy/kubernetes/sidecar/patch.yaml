# The kind and the name are placeholders: the target in kustomization.yaml picks the workloads.
apiVersion: batch/v1
kind: Job
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        tlsmedic/metrics: "true"
    spec:
      initContainers:
        - name: tlsmedic
          image: tlsmedic
          args: [serve]
          # This makes it a sidecar: it starts before the other containers,
          # stops after them, and does not keep a Job from finishing.
          restartPolicy: Always
          envFrom:
            - configMapRef:
                name: tlsmedic-sidecar
          ports:
            - name: tlsmedic-admin
              containerPort: 9899
          startupProbe:
            exec:
              command: [tlsmedic, health]
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 30
          livenessProbe:
            httpGet:
              path: /healthz
              port: 9899
            timeoutSeconds: 5
          lifecycle:
            # A run hands its faults over as it ends. Stay for one more scrape.
            preStop:
              sleep:
                seconds: 20
          resources:
            requests:
              cpu: 50m
              memory: 32Mi
            limits:
              memory: 256Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: tlsmedic-state
              mountPath: /var/lib/tlsmedic
      volumes:
        - name: tlsmedic-state
          emptyDir: {}
