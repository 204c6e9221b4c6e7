---
name: embeddings
workdir: examples/embeddings
envs:
  MODEL: Xenova/all-MiniLM-L6-v2
resources:
  ports: 8080
service:
  replicas: 2
  readiness_probe:
    path: /v1/embeddings
    post_data: {input: "Are you ready?"}
    endpoint_probe_interval_seconds: 2
setup: uv pip install --quiet 'huggingface-hub==2.*' 'onnxruntime==1.*' 'tokenizers==1.*'
run: python server.py "$MODEL" "$SKYLAUNCH_PORT"
