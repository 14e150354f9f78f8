# .ci/release puts a binary of its own in place of this stage.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY src src
# Cargo refuses a manifest that names a file which is not there.
COPY tests/bench/scale.rs tests/bench/
COPY tests/demo/demo.rs tests/demo/
RUN cargo rustc --locked --release --bin drainguard -- -C target-feature=+crt-static \
    && cp target/release/drainguard /drainguard

FROM scratch
COPY --from=build /drainguard /drainguard
COPY LICENSE /LICENSE
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/drainguard"]
CMD ["serve"]
