"""The fresh process of one replicate: measures its cases and reports each through a pipe."""

import importlib
import json
import os
import sys
import time
import traceback
from dataclasses import asdict
from pathlib import Path

from tfdyno.errors import describe_error
from tfdyno.measure.format import FAILED, SKIPPED, Case, Skipped


def main() -> None:
    request = json.load(sys.stdin)
    data = Path(request["data"]) if request["data"] else None
    startup = None
    with os.fdopen(request["pipe"], "w", buffering=1) as pipe:
        for case in (Case(**stored) for stored in request["cases"]):
            print(f"--- {case.key}", file=sys.stderr, flush=True)
            try:
                runner = importlib.import_module(request["runner"])
                startup = startup or time.monotonic() - request["started"]
                replicate = runner.measure(case, data)
                replicate.timings["startup"] = [startup]
                answer = json.dumps({"replicate": asdict(replicate)}, allow_nan=False)
            except Skipped as skipped:
                answer = json.dumps({"status": SKIPPED, "reason": str(skipped)})
            except Exception as error:
                traceback.print_exc()
                answer = json.dumps({"status": FAILED, "reason": describe_error(error)})
            print(answer, file=pipe)


if __name__ == "__main__":
    main()
