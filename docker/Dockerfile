# From the top of the project: docker build -f docker/Dockerfile -t into .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
# The packages come first, so that their layer outlasts changes to the code.
COPY scripts/common.sh scripts/
COPY scripts/packages/build.txt scripts/packages/
RUN . scripts/common.sh && install_packages $(listed scripts/packages/build.txt)
COPY . .
RUN scripts/setup \
    && cmake --install build --prefix /stage --strip \
    && docker/runtime-packages /stage > /packages.txt

FROM ${BASE}
COPY --from=build /packages.txt /usr/local/share/into/packages.txt
# No library names the last three: authorities for TLS, the time zones, and the health check's client.
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        $(cat /usr/local/share/into/packages.txt) ca-certificates tzdata curl \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 into \
    && useradd --uid 10001 --gid into --no-create-home --shell /usr/sbin/nologin into \
    && install -d -o into -g into -m 750 /var/lib/into /var/spool/into /data
COPY --from=build /stage /usr/local
RUN ldconfig

# Without INTO_TOKEN or INTO_TOKEN_FILE, the daemon makes a token in $XDG_STATE_HOME/into/token.
ENV INTO_LISTEN=0.0.0.0:8642 \
    INTO_STATE=/var/lib/into/jobs \
    INTO_SPOOL=/var/spool/into \
    XDG_STATE_HOME=/var/lib
USER 10001:10001
WORKDIR /data
VOLUME ["/var/lib/into", "/var/spool/into"]
EXPOSE 8642
# With TLS, the certificate is for the daemon's public name and not for this address.
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s \
    CMD curl --fail --silent --show-error --insecure --noproxy '*' \
        "http${INTO_TLS_CERT:+s}://127.0.0.1:${INTO_LISTEN##*:}/healthz"
CMD ["intod"]
