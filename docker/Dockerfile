# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t synmorph:cpu .
#   docker build -f docker/Dockerfile --target gpu -t synmorph:gpu .

FROM python:3.11-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
# KubeRay's probes call wget, and Ray's cloud launcher needs rsync, ssh and ps. Debian keeps no old versions to pin.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 synmorph \
    && install -d -o synmorph -g synmorph /data /models
ENV SYNMORPH_MODELS=/models RAY_USAGE_STATS_ENABLED=0
WORKDIR /src
COPY constraints.txt ./
CMD ["synmorph", "--help"]

FROM base AS cpu
# The address of PyTorch's index of CPU builds. Without it, torch brings several GB of CUDA libraries.
ARG TORCH_INDEX
# hadolint ignore=DL3013
RUN pip install -c constraints.txt ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} torch torchvision
COPY . .
RUN pip install -c constraints.txt .
WORKDIR /data
USER 1000

# torch's wheels bring CUDA 13, and NVIDIA's container toolkit brings the host's driver, which must be 580 or later.
# NVIDIA_VISIBLE_DEVICES is left to whoever starts the container: in the image, it could show a pod all its node's GPUs.
FROM base AS gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# hadolint ignore=DL3013
RUN pip install -c constraints.txt torch torchvision
COPY . .
RUN pip install -c constraints.txt .
WORKDIR /data
USER 1000
