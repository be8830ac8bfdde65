# The image for `env: {type: docker}`:   docker build -t toolhone .
# Add what your servers and client need in an image of your own, FROM toolhone.
ARG BASE=python:3.12-slim
FROM ${BASE}

# Such as "[embeddings]".
ARG EXTRAS=""

COPY . /src
RUN python -m pip install --no-cache-dir -c /src/requirements.lock "/src${EXTRAS}" && rm -rf /src

CMD ["python", "-P", "-m", "toolhone.environments.worker"]
