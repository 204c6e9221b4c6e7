"""The wheels and the model of the embeddings example."""

import subprocess
import sys

from tests.support.paths import CACHE

ONLY_WHEN_NAMED = True  # for one `long` test
HOME = CACHE / f"embeddings-{sys.implementation.cache_tag}"
WHEELS, MODELS = HOME / "wheels", HOME / "models"
DOWNLOAD = """
import sys
from huggingface_hub import hf_hub_download
for name in ("tokenizer.json", "onnx/model.onnx"):
    hf_hub_download("Xenova/all-MiniLM-L6-v2", name, cache_dir=sys.argv[1])
"""


def prepare():
    if (HOME / "ready").exists():
        return
    packages = ["huggingface-hub==2.*", "onnxruntime==1.*", "tokenizers==1.*"]
    subprocess.run([sys.executable, "-m", "pip", "download", "--quiet", "--dest", WHEELS, *packages], check=True)
    uv = [sys.executable, "-m", "uv", "--quiet", "--no-config", "run", "--no-project", "--isolated", "--no-index"]
    options = ["--find-links", WHEELS, "--python", sys.executable, "--with", packages[0]]
    subprocess.run([*uv, *options, "python", "-c", DOWNLOAD, MODELS], check=True)
    (HOME / "ready").touch()
