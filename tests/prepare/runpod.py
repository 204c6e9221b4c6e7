"""The operations of RunPod's REST API v2, with the JSON schemas of their requests. Nothing is installed.

RunPod generates them from its OpenAPI description, and publishes them only within its MCP server on npm.
"""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.support.paths import CACHE

VERSION = "4.0.0"
OPERATIONS = CACHE / "runpod" / f"operations-{VERSION}.json"
_AS_JSON = "console.log(JSON.stringify(require('vm').runInNewContext(require('fs').readFileSync(0, 'utf8'))))"


def prepare():
    if OPERATIONS.exists():
        return
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "PATH": f"{os.environ['PATH']}:{folder}/node/bin"}
        if not shutil.which("npm"):
            create = ["micromamba", "create", "--quiet", "--yes", "--prefix", f"{folder}/node"]
            subprocess.run([*create, "--override-channels", "--channel", "conda-forge", "nodejs"], check=True)
        download = ["npm", "pack", "--silent", f"@runpod/mcp-server@{VERSION}"]
        subprocess.run(download, cwd=folder, env=env, stdout=subprocess.DEVNULL, check=True)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as package:
            program = package.extractfile("package/dist/http.mjs").read()
        literal = re.search(rb"^var generatedTools = (\[.*?^\]);", program, re.DOTALL | re.MULTILINE)[1]
        done = subprocess.run(["node", "-e", _AS_JSON], input=literal, env=env, stdout=subprocess.PIPE, check=True)
    OPERATIONS.parent.mkdir(parents=True, exist_ok=True)
    OPERATIONS.write_bytes(done.stdout)
