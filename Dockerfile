# An older glibc than the image has, so that the binary can be copied out to CI runners.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    LIBZ_SYS_STATIC=1 cargo build --release --locked --bin rayform \
    && cp target/release/rayform /rayform

# glibc, the public certificate authorities and time zones, and no shell. git, SSH and TLS are in the binary.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /rayform /usr/local/bin/rayform
USER 65532:65532
ENV HOME=/home/nonroot
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/rayform"]
