# The builder needs micromamba, mamba or conda, or else curl or wget to get one.
# The runtime needs glibc 2.28 or later. The host's NVIDIA driver comes in with --gpus.
ARG BUILD_IMAGE=buildpack-deps:bookworm-curl
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
USER root
WORKDIR /src
COPY dev toolchain.txt ./
COPY scripts/install-toolchain scripts/
RUN ./dev setup
COPY . .
RUN ./dev run cmake --preset release \
    && ./dev run scripts/install build-release /opt/tensorcmp \
    && cp .toolchain/env/ssl/cacert.pem /opt/tensorcmp/share/tensorcmp \
    && rm -r /opt/tensorcmp/include /opt/tensorcmp/lib/cmake /opt/tensorcmp/lib/libtensorcmp.so

FROM ${RUNTIME_IMAGE}
COPY --from=build /opt/tensorcmp /opt/tensorcmp
# gRPC looks here for the authorities that --tls trusts. A base image's own are kept.
RUN [ -s /etc/ssl/certs/ca-certificates.crt ] \
    || install -D -m 644 /opt/tensorcmp/share/tensorcmp/cacert.pem /etc/ssl/certs/ca-certificates.crt
# A new volume that is mounted on one of these takes its owner.
RUN install -d -o 65532 -g 65532 /run/tensorcmp /data
# GKE mounts the driver's libraries in /usr/local/nvidia/lib64, and tells the loader nothing.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=/opt/tensorcmp/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    TENSORCMP_SERVER_LISTEN=0.0.0.0:50051
USER 65532:65532
EXPOSE 50051
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["tensorcmp", "health"]
ENTRYPOINT ["tensorcmp-server"]
