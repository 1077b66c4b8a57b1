FROM rust:1-trixie AS build
WORKDIR /build
COPY . .
BUILD_STEP
RUN mkdir /data

# This image has a C library and root certificates, no shell, and a user other than root.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /build/target/release/PACKAGE /usr/local/bin/PACKAGE
# A server that needs a SQLite file keeps it here: docker run --volume PACKAGE-data:/data ...
COPY --from=build --chown=nonroot:nonroot /data /data
ENV XDG_DATA_HOME=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["/usr/local/bin/PACKAGE"]
# It starts only with a token for its clients: docker run --env MCPFN_TOKEN=... PACKAGE
CMD ["--http", "0.0.0.0:8000"]
