ARG RUST_IMAGE=docker.io/library/rust:1.95-bookworm

FROM ${RUST_IMAGE} AS build
# dev builds sooner, and runs more slowly.
ARG PROFILE=release
WORKDIR /source
COPY . .
# .cargo/config.toml makes the binaries static.
RUN cargo build --profile "$PROFILE" --locked --bin mcp-operator --bin mcp-adapter \
 && install -D -s -t /image/usr/local/bin target/*/*/mcp-operator target/*/*/mcp-adapter \
 && install -D -m 644 -t /image/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/mcp-operator"]
