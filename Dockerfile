FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags='-s -w' -o /out/satcast ./cmd/satcast \
    && mkdir /out/data

FROM scratch
# For a Redis or a hub whose certificate comes from a public authority.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/satcast /usr/local/bin/satcast
COPY --from=build --chown=65532:65532 /out/data /data
# A number, since Kubernetes cannot tell from a name that the user is not root.
USER 65532:65532
ENV SATCAST_DATADIR=/data
EXPOSE 7350 7351 7352 7353 7354 7355
ENTRYPOINT ["/usr/local/bin/satcast"]
