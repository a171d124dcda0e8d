# Intake, aggregator and gateway, without torch. From the repository's root:
#   docker build -f services/live/Dockerfile -t streamagg .
ARG BASE=python:3.11.14-slim-bookworm
FROM $BASE

# Kernels are compiled for a generic CPU, so that the cache is good on every node.
ENV PATH=/opt/streamagg/bin:$PATH NUMBA_CPU_NAME=generic PIP_NO_CACHE_DIR=1

WORKDIR /usr/src/streamagg
COPY pyproject.toml constraints.txt services/image/requirements.py ./
RUN python3 -m venv /opt/streamagg \
 && python requirements.py torch torch-geometric > requirements.txt \
 && pip install --only-binary :all: --constraint constraints.txt --requirement requirements.txt

COPY README.md LICENSE ./
COPY streamagg streamagg
RUN pip install --no-deps . \
 && NUMBA_CACHE_DIR=/opt/streamagg/kernels python -I -c \
    "from streamagg.engine.warmup import compile_kernels; compile_kernels()" \
 && chmod -R a+rX /opt/streamagg/kernels \
 && useradd --uid 10001 --user-group --home-dir /tmp streamagg \
 && install -d -o streamagg -g streamagg /var/lib/streamagg
COPY services/image/entrypoint.sh /opt/streamagg/

ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba STREAMAGG_HOST=0.0.0.0
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000
ENTRYPOINT ["/bin/sh", "/opt/streamagg/entrypoint.sh"]
CMD ["serve", "--roles", "intake,aggregator,gateway"]
