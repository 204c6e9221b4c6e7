"""Serves a sentence embedding model on the CPU, in the form of OpenAI's API: server.py MODEL PORT"""

import contextlib
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer, Truncation

MODEL, PORT = sys.argv[1], int(sys.argv[2])
rules = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
rules.padding, rules.truncation = Padding(), Truncation(max_length=256)
tokenizer = rules.compile()
network = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))


def embed(texts):
    """For each text, the mean of its tokens' vectors, at length 1."""
    batch = tokenizer.encode_batch(texts)
    mask = numpy.array([each.attention_mask for each in batch])
    ids, types = numpy.array([each.ids for each in batch]), numpy.array([each.type_ids for each in batch])
    tokens = network.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": types})[0]
    sums = (tokens * mask[:, :, None]).sum(axis=1)
    return (sums / numpy.linalg.norm(sums, axis=1, keepdims=True)).round(6).tolist()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # the balancer resets connections that it no longer needs
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/v1/embeddings":
            return self.reply(404, {"error": "The path is /v1/embeddings."})
        try:
            texts = json.loads(body)["input"]
            vectors = embed([texts] if isinstance(texts, str) else [texts[0], *texts[1:]])
        except (ValueError, LookupError, TypeError):
            return self.reply(400, {"error": 'Send {"input": TEXT} or {"input": [TEXT, ...]}.'})
        data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
        return self.reply(200, {"object": "list", "model": MODEL, "data": data})

    def reply(self, status, content):
        body = json.dumps(content).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("0.0.0.0", PORT), Handler).serve_forever()
