FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/screener && /opt/screener/bin/pip install --no-cache-dir -c /source/constraints.txt /source

FROM build AS build-torch
# PyPI's torch brings gigabytes of CUDA. For a GPU: --build-arg TORCH_INDEX=https://pypi.org/simple
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN /opt/screener/bin/pip install --no-cache-dir --index-url "$TORCH_INDEX" torch \
    && /opt/screener/bin/pip install --no-cache-dir -c /source/constraints.txt "/source[torch]"

FROM python:3.14-slim AS runtime
RUN useradd --uid 10001 --create-home screener && install -d -o screener -m 700 /data
USER screener
WORKDIR /data
ENV PATH=/opt/screener/bin:$PATH SCREENER_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
ENTRYPOINT ["screener"]
CMD ["serve", "--host", "0.0.0.0"]

# Serves, trains and exports Hugging Face checkpoints. See docs/checkpoints.md.
FROM runtime AS torch
COPY --from=build-torch /opt/screener /opt/screener
ENV HF_HOME=/data/huggingface

FROM runtime AS standard
COPY --from=build /opt/screener /opt/screener
