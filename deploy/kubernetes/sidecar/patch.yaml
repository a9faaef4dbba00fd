# The kind and the name are placeholders: the target in kustomization.yaml picks the workloads.
apiVersion: batch/v1
kind: Job
metadata:
  name: any
spec:
  template: &pod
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
          env:
            # kubectl and Helm ask for the API server by address, which a ConfigMap cannot know.
            - name: NO_PROXY
              value: $(NO_PROXY),$(KUBERNETES_SERVICE_HOST)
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
            # Stay for one more scrape, which sees the build's last faults. Keep this above the scrape interval.
            preStop:
              sleep:
                seconds: 20
          resources:
            requests:
              cpu: 50m
              # With a link it uses 31 MiB at rest, and 46 during a download.
              memory: 64Mi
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
            - name: tlsmedic-parent
              mountPath: /etc/tlsmedic/parent
              readOnly: true
      volumes:
        - name: tlsmedic-state
          emptyDir: {}
        # The login at a parent proxy, read at start: see kustomization.yaml.
        - name: tlsmedic-parent
          secret:
            secretName: tlsmedic-parent
            optional: true
  jobTemplate: # of a CronJob
    spec:
      template: *pod
