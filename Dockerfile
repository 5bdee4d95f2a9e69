# The suite for a run inside a cluster; `gpu-conformance manifest` prints a Job for it.
FROM python:3.12-slim-bookworm
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source && rm -r /source

# The pod may have no way out, so the report's programs come along. OpenShift picks a user in the group 0.
ENV GPU_CONFORMANCE_CACHE=/var/cache/gpu-conformance GPU_CONFORMANCE_STATE=/tmp/state HOME=/tmp
RUN python -c 'from conformance.reporting.allure_page import allure_program; allure_program()' \
    && chmod -R g+rX,o+rX "$GPU_CONFORMANCE_CACHE" && chmod g+w "$GPU_CONFORMANCE_CACHE"

USER 65532:0
WORKDIR /tmp
ENTRYPOINT ["gpu-conformance"]
