"""Run by headroom's own interpreter: compresses and times each case that comes as a line of JSON."""

import json
import os
import sys
import time
from importlib.util import find_spec
from pathlib import Path


def main():
    # Offline: litellm, which headroom installs, ships the tokenizer's vocabulary.
    vocabularies = Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
    os.environ.update(
        TIKTOKEN_CACHE_DIR=str(vocabularies),
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        HF_HUB_OFFLINE="1",
        HEADROOM_TELEMETRY="off",
    )
    from headroom import compress

    for case in map(json.loads, sys.stdin):
        started = time.process_time()
        messages = compress(case["messages"], model="gpt-4o", model_limit=case["budget"]).messages
        print(json.dumps({"seconds": time.process_time() - started, "messages": messages}), flush=True)


if __name__ == "__main__":
    main()
