FROM rust:1-bookworm AS build
WORKDIR /build
COPY . .
BUILD_STEP

# This image has a C library and root certificates, no shell, and a user other than root.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /build/target/release/PACKAGE /usr/local/bin/PACKAGE
EXPOSE 8000
ENTRYPOINT ["/usr/local/bin/PACKAGE"]
# It starts only with a token for its clients: docker run --env MCPFN_TOKEN=... PACKAGE
CMD ["--http", "0.0.0.0:8000"]
