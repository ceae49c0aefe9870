# An image with devbrokerd, devbroker and devbroker-kube. docs/install.md explains the arguments.

# Debian 12 or 13.
ARG BASE=debian:bookworm-slim
# For the driver cuda: an image with the toolkit in /usr/local, such as one of nvidia/cuda's devel.
ARG CUDA=${BASE}

FROM ${CUDA} AS cuda

FROM ${BASE} AS build
# Any of cuda, hip, level_zero and opencl, between spaces. The CPU's driver is always built.
ARG DRIVERS=""
WORKDIR /src
COPY dev ./
RUN ./dev deps ${DRIVERS}
COPY . .
ARG CMAKE_OPTIONS=""
RUN --mount=type=bind,from=cuda,source=/usr/local,target=/opt/cuda deploy/image/build /out

FROM ${BASE}
# Debian packages of a vendor's runtime, such as libze-intel-gpu1.
ARG PACKAGES=""
COPY --from=build /out/packages /usr/share/devbroker/packages
RUN apt-get -q update && \
    xargs -a /usr/share/devbroker/packages apt-get -q install -y --no-install-recommends ${PACKAGES} && \
    apt-get clean && rm -rf /var/lib/apt/lists/* && \
    useradd --uid 65532 --user-group --home-dir /var/lib/devbroker devbroker && \
    install -d -o devbroker -g devbroker /run/devbroker /var/lib/devbroker
COPY --from=build /out/usr /usr
# These give a user other than root the usual socket and state folder.
ENV XDG_RUNTIME_DIR=/run XDG_STATE_HOME=/var/lib
USER 65532:65532
HEALTHCHECK --interval=30s --timeout=10s --start-period=90s CMD ["devbroker", "devices", "--count"]
CMD ["devbrokerd"]
