# From the repository's root: docker build -f deploy/Dockerfile -t planfold .
FROM python:3.12-slim
COPY . /planfold
RUN pip install --no-cache-dir '/planfold[aegra,bedrock,otel]' && useradd --create-home planfold
USER planfold
WORKDIR /planfold/deploy
ENV AEGRA_CONFIG=/planfold/deploy/langgraph.json AUTH_TYPE=custom REDIS_BROKER_ENABLED=true
EXPOSE 2026
CMD ["uvicorn", "aegra_api.main:app", "--host", "0.0.0.0", "--port", "2026"]
