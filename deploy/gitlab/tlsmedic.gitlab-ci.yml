# Copy this into .gitlab-ci.yml. The job's image needs the binary, which is static:
#   COPY --from=registry.example.com/tlsmedic:dev /usr/local/bin/tlsmedic /usr/local/bin/
.tlsmedic:
  variables:
    TLSMEDIC_QUIET: "true" # nothing on stderr unless the command fails
    # TLSMEDIC_TRUST_CA: "true" # on a Windows or macOS runner, to heal programs such as Terraform
    TLSMEDIC_REPORT: $CI_PROJECT_DIR/tlsmedic.html
  artifacts:
    when: always
    expose_as: TLS report
    paths: [tlsmedic.html]

terraform-init:
  extends: .tlsmedic
  script:
    # Leave out --rerun for a command that is not safe to repeat, and --intercept to decrypt nothing.
    - tlsmedic run --intercept auto --rerun 3 -- terraform init
