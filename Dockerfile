ARG RUST_IMAGE=docker.io/library/rust:1.95-bookworm

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
# .cargo/config.toml makes the binaries static.
RUN cargo build --release --locked --bin mcp-operator --bin mcp-adapter \
 && install -D -t /image/usr/local/bin target/*/release/mcp-operator target/*/release/mcp-adapter \
 && install -D -m 644 -t /image/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/mcp-operator"]
