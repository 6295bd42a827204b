FROM python:3.13-slim

ENV HF_HOME=/opt/models ORT_DISABLE_TELEMETRY=1 PYTHONUNBUFFERED=1
# The name of another model, or none. It is fetched now, so that a start needs no download.
ARG EMBEDDING_MODEL
ENV EMBEDDING_MODEL=$EMBEDDING_MODEL

WORKDIR /source
COPY . .
RUN pip install --no-cache-dir --constraint requirements/dev.txt . \
    && python -c "from memory_api_cli.server import model_files; model_files.use_folder()"

USER 10001
WORKDIR /
EXPOSE 8000
# PORT and WEB_CONCURRENCY change the port and the number of workers.
CMD ["memory-api", "serve", "--host", "0.0.0.0"]
