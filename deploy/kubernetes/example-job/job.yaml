apiVersion: batch/v1
kind: Job
metadata:
  name: example
  labels:
    tlsmedic/sidecar: "true"
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: agent
          image: curlimages/curl:8.11.1
          args: [--fail, --silent, --show-error, "https://registry.terraform.io/.well-known/terraform.json"]
          envFrom:
            - configMapRef:
                name: tlsmedic-sidecar-client
          env:
            # So that kubectl and Helm do not go through the sidecar at all.
            - name: NO_PROXY
              value: $(NO_PROXY),$(KUBERNETES_SERVICE_HOST)
            - name: no_proxy
              value: $(NO_PROXY)
            # So that the collector can tell which nodes a fault falls on.
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: TLSMEDIC_LABEL
              value: node=$(NODE_NAME)
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
