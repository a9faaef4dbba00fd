apiVersion: apps/v1
kind: Deployment
metadata:
  name: tlsmedic
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels:
      app.kubernetes.io/name: tlsmedic
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tlsmedic
        tlsmedic/metrics: "true"
      # For a Prometheus with no Operator.
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9899"
    spec:
      automountServiceAccountToken: false
      # Else the Service would set TLSMEDIC_PORT and the like, among the proxy's own settings.
      enableServiceLinks: false
      # The pause below, the 25 s that tlsmedic drains for, and some to spare.
      # For longer downloads, raise it together with TLSMEDIC_DRAIN_TIMEOUT.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tlsmedic
      containers:
        - name: tlsmedic
          image: tlsmedic
          args: [serve]
          envFrom:
            - configMapRef:
                name: tlsmedic
          ports:
            - name: proxy
              containerPort: 8899
            - name: tlsmedic-admin
              containerPort: 9899
          readinessProbe:
            httpGet:
              path: /readyz
              port: tlsmedic-admin
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: tlsmedic-admin
            timeoutSeconds: 5
          lifecycle:
            # Keep accepting until every node has taken this pod out of the Service (Kubernetes 1.30 or later).
            preStop:
              sleep:
                seconds: 5
          resources:
            requests:
              cpu: 250m
              memory: 128Mi
            limits:
              memory: 512Mi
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
            - name: state
              mountPath: /var/lib/tlsmedic
            - name: tlsmedic-parent
              mountPath: /etc/tlsmedic/parent
              readOnly: true
      volumes:
        - name: state
          emptyDir: {}
        # The login at a parent proxy, read at start: see kustomization.yaml.
        - name: tlsmedic-parent
          secret:
            secretName: tlsmedic-parent
            optional: true
