FROM python:3.11-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 KAFCORE_CACHE=/cache
WORKDIR /source
COPY requirements.txt ./
RUN python -m venv /opt/kafserve && /opt/kafserve/bin/pip install -r requirements.txt
COPY . ./
# With -P the installed copy is compiled, not this folder's.
RUN /opt/kafserve/bin/pip install --no-deps . && /opt/kafserve/bin/python -P -m service.warmup

FROM python:3.11-slim
ENV PATH=/opt/kafserve/bin:$PATH KAFCORE_CACHE=/cache KAFSERVE_DATA=/data KAFSERVE_HOST=0.0.0.0 KAFSERVE_PORT=8000
COPY --from=build /opt/kafserve /opt/kafserve
COPY --from=build --chown=10001:10001 /cache /cache
RUN install -d -o 10001 -g 10001 -m 700 /data
USER 10001:10001
# A volume starts as a copy of the image's folder, and stays writable on a read-only root.
VOLUME ["/data", "/cache"]
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "from service.cli.operate import probe; probe()"]
ENTRYPOINT ["kafserve"]
CMD ["start"]
