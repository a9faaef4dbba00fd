# Copy this into .gitlab-ci.yml. The job's image needs the binary, which is static:
#   COPY --from=registry.example.com/tlsmedic:dev /usr/local/bin/tlsmedic /usr/local/bin/
.tlsmedic:
  variables:
    # Give each run a report of its own in this folder: two of one name overwrite each other.
    TLS_REPORTS: $CI_PROJECT_DIR/tlsmedic-reports
    # TLSMEDIC_TRUST_CA: "true" # on a Windows or macOS runner, to heal programs such as Terraform
    # Do not add TLSMEDIC_QUIET: a job that passes would not say that the proxy had failed to start.
  after_script:
    # One page for them all. GitLab runs this after a failure too, and its own failure does not fail the job.
    - tlsmedic report --format html tlsmedic-reports > tlsmedic.html
  artifacts:
    when: always
    expose_as: TLS report
    paths: [tlsmedic.html, tlsmedic-reports/]

terraform:
  extends: .tlsmedic
  when: manual
  script:
    - mkdir -p "$TLS_REPORTS"
    - tlsmedic run --intercept auto --rerun 3 --report "$TLS_REPORTS/init.json" -- terraform init
    # No rerun: an apply is not safe to repeat.
    - tlsmedic run --intercept deploy --report "$TLS_REPORTS/apply.json" -- terraform apply -auto-approve
