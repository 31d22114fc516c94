# The enclave's image: a static vsockv-server and its settings, on nothing else.
# deploy/vsockv-deploy fills in the arguments; docs/deployment.md is the walk-through.

# Needs Rust, a C compiler and a static C library. Name it by digest to repeat a build later.
ARG BUILDER=rust:1.95.0-bookworm

# This stage comes first so that a mistake in the settings shows before the long build.
FROM ${BUILDER} AS settings
# The text of a redis.conf. Without a user or a client CA in it, the server refuses to start.
ARG SETTINGS=""
# The PEM text of /client-ca.pem, for `tls-ca-cert-file`.
ARG CLIENT_CA=""
# The PEM text of /kms-ca.pem, for `kms-ca-cert-file`.
ARG KMS_CA=""
# The text of /slots.map, for `cluster-map`.
ARG SLOT_MAP=""
COPY deploy/refuse-secrets /refuse-secrets
RUN mkdir /image && cd /image \
    && printf '%s\n' "$SETTINGS" >vsockv.conf \
    && if [ -n "$CLIENT_CA" ]; then printf '%s\n' "$CLIENT_CA" >client-ca.pem; fi \
    && if [ -n "$KMS_CA" ]; then printf '%s\n' "$KMS_CA" >kms-ca.pem; fi \
    && if [ -n "$SLOT_MAP" ]; then printf '%s\n' "$SLOT_MAP" >slots.map; fi \
    && sh /refuse-secrets ./* \
    && chmod 444 ./* && touch -d @0 ./* \
    && if [ -z "$SETTINGS" ]; then echo "No SETTINGS: this image will refuse to start."; fi

FROM ${BUILDER} AS server
# The folder is fixed because source paths end up in the program.
WORKDIR /source
COPY . .
# With --target, the flags spare build scripts and macros, which cannot be static.
RUN target=$(rustc --print host-tuple) \
    && SOURCE_DATE_EPOCH=0 RUSTFLAGS="-C target-feature=+crt-static -C strip=symbols" \
        cargo build --release --locked --no-default-features --features scripting \
        --package vsockv-server --target "$target" --target-dir /target \
    && install -D -m 555 "/target/$target/release/vsockv-server" /image/vsockv-server \
    && touch -d @0 /image/vsockv-server \
    && rm -r /target

FROM scratch
COPY --from=server /image/ /
COPY --from=settings /image/ /
# Flags come after the file, so nothing in SETTINGS can loosen them.
CMD ["/vsockv-server", "/vsockv.conf", \
    "--listen", "vsock:6379", \
    "--tls-required", "yes", \
    "--attestation", "nsm", \
    "--insecure-enclave", "no", \
    "--enable-debug-command", "no", \
    "--user", "default", "off"]
