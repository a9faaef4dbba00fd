# The shared proxy, which also takes protected links at quic://tlsmedic-link.tlsmedic.svc:8898.
# It needs the Secret tlsmedic-link: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tlsmedic
resources:
  - ../shared
  - service.yaml
  - network-policy.yaml

configMapGenerator:
  - name: tlsmedic
    behavior: merge
    literals:
      - TLSMEDIC_LINK_LISTEN=:8898
      - TLSMEDIC_LINK_KEY_FILE=/etc/tlsmedic/link/key

patches:
  - path: patch.yaml
