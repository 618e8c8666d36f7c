# Add to .gitlab-ci.yml. It expects this project as the submodule `alticheck`,
# and ALTICHECK_TOKEN as a masked CI/CD variable.
conformance:
  image: python:3.13
  variables:
    GIT_SUBMODULE_STRATEGY: normal
  script:
    - pip install ./alticheck
    - ./run-test-server --port 8080 >server.log 2>&1 &
    - alticheck check --url http://127.0.0.1:8080/mcp --wait 60 --allow write --label "$CI_COMMIT_SHA"
  artifacts:
    when: always
    expose_as: conformance
    paths:
      - alticheck-out/
    reports:
      junit: alticheck-out/junit.xml
