# Build from the repository's root: docker build -f docker/Dockerfile -t glsm .
FROM python:3.12-slim-bookworm

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1

# LightGBM needs OpenMP. Debian drops old versions from its archive, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

# The default torch on Linux brings 5 GB of CUDA. To use a GPU, pass one of uv's other backends with --build-arg.
ARG TORCH_BACKEND=cpu
COPY . /src
# hadolint ignore=DL3013
RUN pip install uv \
    && uv pip install --system --no-cache --torch-backend "$TORCH_BACKEND" --constraint /src/constraints.txt "/src[serve]" \
    && useradd --create-home --uid 1000 glsm \
    && install -d -o glsm -g glsm /var/lib/glsm

USER 1000
# The installed package is read-only to this user, so compiled kernels are kept in the volume.
ENV GLSM_WORKSPACE=/var/lib/glsm/workspace NUMBA_CACHE_DIR=/var/lib/glsm/kernels
VOLUME /var/lib/glsm
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["glsm"]
CMD ["--help"]
