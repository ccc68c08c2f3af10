FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore NUMBA_CACHE_DIR=/var/cache/headrace

RUN --mount=target=/source \
    pip install --constraint /source/requirements.txt "/source[confluent,msk]" \
    && useradd --uid 10001 --create-home headrace \
    && install --directory --owner headrace /var/lib/headrace "$NUMBA_CACHE_DIR" \
    && install --directory /etc/headrace

# With a mode, since a clone's files may be readable by their owner alone.
COPY --chmod=644 headrace/examples/airco.toml /etc/headrace/pipeline.toml

USER 10001
WORKDIR /home/headrace

# Compiles the numeric kernels now, and not at each container's first event.
RUN headrace simulate --events 100 --out - | headrace replay /etc/headrace/pipeline.toml -

EXPOSE 8000
ENTRYPOINT ["headrace"]
