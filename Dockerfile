# The runtime image needs a C library at least as new as the builder's, and nothing else.
ARG BUILDER_IMAGE=rust:1-trixie
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian13

FROM ${BUILDER_IMAGE} AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock build.rs ./
COPY .cargo .cargo
COPY proto proto
COPY migrations migrations
COPY examples examples
COPY src src
RUN cargo build --release --locked --bin tunedb && mkdir /data

FROM ${RUNTIME_IMAGE}
COPY --from=build /src/target/release/tunedb /usr/local/bin/tunedb
# A new volume takes this folder's owner.
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
WORKDIR /data
ENV TUNEDB_DB=/data/tunedb.sqlite TUNEDB_LISTEN=0.0.0.0:50051 TUNEDB_HTTP=0.0.0.0:8051
EXPOSE 50051 8051
HEALTHCHECK --interval=5s --timeout=6s --start-period=60s CMD ["tunedb", "health"]
ENTRYPOINT ["tunedb"]
CMD ["serve"]
