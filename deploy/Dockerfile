# From the project's root: docker build -f deploy/Dockerfile -t bellwire:0.1.0 .

# This image has the C toolchain and the OpenSSL and zlib headers.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path . --root /built

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 /var/lib/bellwire
COPY --from=build /built/bin/bellwire /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/bellwire
ENV BELLWIRE_CONFIG=/etc/bellwire/bellwire.toml
EXPOSE 8470
ENTRYPOINT ["bellwire"]
CMD ["serve"]
