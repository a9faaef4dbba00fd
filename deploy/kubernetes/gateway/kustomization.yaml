# The far end of protected links, at quic://tlsmedic-link.tlsmedic.svc:8898. It takes the place
# of ../shared, and serves only those who hold the key in the Secret tlsmedic-link: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tlsmedic
resources:
  - ../shared
  - service.yaml

configMapGenerator:
  - name: tlsmedic
    behavior: merge
    literals:
      # A client over TCP needs no key, so that port stays inside the pod.
      - TLSMEDIC_LISTEN=127.0.0.1:8899
      - TLSMEDIC_LINK_LISTEN=:8898
      - TLSMEDIC_LINK_KEY_FILE=/etc/tlsmedic/link/key

patches:
  - path: patch.yaml
  # The link's port takes the place of the TCP port. Not 8899: "kubectl apply" tells ports apart by number alone.
  - target: {kind: Deployment, name: tlsmedic}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/ports/0/name, value: proxy}
      - {op: replace, path: /spec/template/spec/containers/0/ports/0, value: {name: link, containerPort: 8898, protocol: UDP}}
  - target: {kind: NetworkPolicy, name: tlsmedic}
    patch: |
      - {op: test, path: /spec/ingress/0/ports/0/port, value: 8899}
      - {op: replace, path: /spec/ingress/0/ports/0, value: {port: 8898, protocol: UDP}}
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: Service
      metadata: {name: tlsmedic}
