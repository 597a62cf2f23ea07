# From the repository's root: docker build --file deploy/Dockerfile --tag cloudvigil .

FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY configs configs
COPY src src
# The CPU build of torch saves several gigabytes. For a GPU, pass --build-arg UV_TORCH_BACKEND=cu128.
ARG UV_TORCH_BACKEND=cpu
RUN pip install --constraint constraints.txt uv \
    && uv venv /opt/cloudvigil \
    && uv pip install --python /opt/cloudvigil --compile-bytecode --link-mode copy \
        --constraint constraints.txt '.[live]'

FROM python:3.12-slim
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -r /var/lib/apt/lists \
    && useradd --uid 9757 --create-home --home-dir /var/lib/cloudvigil cloudvigil
COPY --from=build /opt/cloudvigil /opt/cloudvigil
ENV PATH=/opt/cloudvigil/bin:$PATH NUMBA_CACHE_DIR=/var/lib/cloudvigil/cache
USER 9757
WORKDIR /var/lib/cloudvigil
VOLUME /var/lib/cloudvigil
EXPOSE 9757
ENTRYPOINT ["cloudvigil"]
CMD ["watch", "/etc/cloudvigil/watch.yaml"]
