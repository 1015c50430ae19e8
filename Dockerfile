FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages build
COPY CMakeLists.txt ./
COPY config config
COPY server server
RUN cmake -B build && cmake --build build --parallel "$(nproc)" && strip build/herdless

FROM debian:12-slim
COPY scripts/install-packages /tmp/
RUN /tmp/install-packages runtime && rm -rf /tmp/install-packages /var/lib/apt/lists/* \
 && useradd --uid 10001 --no-create-home herdless \
 && install -d -o herdless -g herdless /var/lib/herdless /var/cache/herdless
COPY --from=build /src/build/herdless /usr/local/bin/
COPY config/container.yaml /etc/herdless/herdless.yaml
USER 10001
WORKDIR /var/lib/herdless
VOLUME /var/lib/herdless
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=2s CMD ["curl", "-fsS", "http://127.0.0.1:9901/healthz"]
ENTRYPOINT ["herdless"]
CMD ["--config", "/etc/herdless/herdless.yaml"]
