# Copy this into .gitlab-ci.yml. The job's image needs the binary, which is static:
#   COPY --from=registry.example.com/tlsmedic:dev /usr/local/bin/tlsmedic /usr/local/bin/
.tlsmedic:
  variables:
    TLSMEDIC_INTERCEPT: downloads # remove this line to decrypt nothing
    TLSMEDIC_REPORT: $CI_PROJECT_DIR/tlsmedic.html
  artifacts:
    when: always
    expose_as: TLS report
    paths: [tlsmedic.html]

terraform-init:
  extends: .tlsmedic
  script:
    - tlsmedic run -- terraform init
