"""Runs rct-detection through llama-server with SmolLM2-135M: python -m benchmarks.llama_server [OPTION OF RUN]..."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.llama import PROGRAM, llama_server

if __name__ == "__main__":
    if not PROGRAM:
        sys.exit("There is no llama-server. Install it with `make llama`, or set LLAMA_SERVER.")
    with tempfile.TemporaryDirectory() as folder, llama_server(Path(folder)) as address:
        command = ["run", "rct-detection", "--system", "smollm2", "--model", "llamacpp/smollm2-135m"]
        command += ["--concurrency", "2", "--out", "runs/llama-server", *sys.argv[1:]]
        done = subprocess.run(
            [sys.executable, "-m", "harness", *command], env=os.environ | {"LLAMACPP_BASE_URL": address}
        )
    sys.exit(done.returncode)
