# Copy to .gitlab-ci.yml, with fabctl-ci as ci/fabctl-ci, and add a pipeline schedule. docs/gitops.md explains the setup.
#
# Runners, each with fabctl installed:
#   fabctl   any machine; it needs no adapter
#   fabric   a host on the fabric. Mark it protected, so that no merge request runs there
# Variables:
#   COMMENT_TOKEN    a project access token with the Reporter role and the api scope
#   SNAPSHOT_TOKEN   a protected one with the Developer role and the write_repository scope
variables:
  GIT_DEPTH: "0"

.each-fabric:
  variables:
    FABRIC: ""
  # For several fabrics, put this in place of those two lines:
  # parallel:
  #   matrix:
  #     - {FABRIC: east, FABRIC_OPTIONS: -C mlx5_0}
  #     - {FABRIC: west, FABRIC_OPTIONS: -C mlx5_1}

.on-the-fabric:
  extends: .each-fabric
  tags: [fabric]
  variables:
    FABRIC_REMOTE: https://fabctl:${SNAPSHOT_TOKEN}@${CI_SERVER_HOST}/${CI_PROJECT_PATH}.git

plan:
  extends: .each-fabric
  tags: [fabctl]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - ci/fabctl-ci plan "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
  after_script:
    - >
      curl --fail --silent --show-error --output /dev/null
      --header "PRIVATE-TOKEN: $COMMENT_TOKEN" --data-urlencode body@plan.md
      "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
  artifacts:
    when: always
    paths: [plan.md]

apply:
  extends: .on-the-fabric
  environment: fabric
  resource_group: fabric$FABRIC
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    FABRIC_BEFORE: $CI_COMMIT_BEFORE_SHA
  script:
    - ci/fabctl-ci apply "$CI_DEFAULT_BRANCH"
    - ci/fabctl-ci publish

audit:
  extends: .on-the-fabric
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - ci/fabctl-ci publish
    - ci/fabctl-ci audit
  artifacts:
    when: always
    reports:
      junit: audit.xml
