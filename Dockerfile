FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python -m venv /opt/vino
ENV PATH=/opt/vino/bin:$PATH

# The dependencies are gigabytes, so they get a layer that outlives changes to the code.
WORKDIR /src
COPY pyproject.toml docker/constraints.txt ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt \
    && pip install -r requirements.txt -c constraints.txt
COPY . .
RUN pip install --no-deps .

RUN useradd --uid 10001 --create-home vino && install -d -o vino -g vino /data /models
USER 10001
WORKDIR /data
ENV VINO_DATA_DIR=/data HF_HOME=/models/huggingface XDG_CACHE_HOME=/models
# There is no C compiler here, which torch would need to build some CUDA kernels on first use.
ENV TORCH_DISABLE_NATIVE_JIT=1
VOLUME ["/data", "/models"]
EXPOSE 8000

# The first start downloads the backbones.
HEALTHCHECK --interval=15s --timeout=10s --start-period=15m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["vino", "serve", "--host", "0.0.0.0"]
