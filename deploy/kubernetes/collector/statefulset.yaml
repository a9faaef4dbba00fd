apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: collector
spec:
  # A second replica would have half of the runs, and a page of its own.
  replicas: 1
  serviceName: collector
  selector:
    matchLabels:
      app.kubernetes.io/name: tlsmedic-collector
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tlsmedic-collector
        tlsmedic/metrics: "true"
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9899"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        # Else each start would let the group write to the state folder.
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: tlsmedic
          image: tlsmedic
          args: [serve]
          envFrom:
            - configMapRef:
                name: collector
          ports:
            - name: runs
              containerPort: 8899
            - name: tlsmedic-admin
              containerPort: 9899
          # Often, since the runs that end before it is ready are not on its page.
          readinessProbe:
            httpGet: {path: /readyz, port: tlsmedic-admin}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: tlsmedic-admin}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - name: state
              mountPath: /var/lib/tlsmedic
  volumeClaimTemplates:
    - metadata:
        name: state
      # Of the cluster's default storage class. The history stays under 100 MiB.
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
