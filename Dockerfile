# Build the static binary first, on Linux (docs/install.md):
#   cargo rustc --locked --release --bin drainguard -- -C target-feature=+crt-static
FROM scratch
COPY --chmod=755 target/release/drainguard /drainguard
COPY LICENSE /LICENSE
USER 65532:65532
# A plain `cargo build` writes a dynamic binary to the same path. Fail here, not in the cluster.
RUN ["/drainguard", "--version"]
EXPOSE 8443 8080
ENTRYPOINT ["/drainguard"]
CMD ["serve"]
