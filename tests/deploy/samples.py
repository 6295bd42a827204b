"""The sample events, and what each should be answered."""

import json

from tests.deploy.tools import ROOT

FUNCTIONS = sorted(path.parent.name for path in ROOT.glob("functions/*/app.py"))
SAMPLE_KEY = "mos_0000000000000000:put-a-key-here"
SAMPLE_OWNER = "0x" + "5f" * 32


def sample(function, key=SAMPLE_KEY):
    return json.loads((ROOT / f"events/{function}.json").read_text().replace(SAMPLE_KEY, key))


def succeeded(function, reply):
    if function == "admin":
        return all(found["outcome"] != "failed" for found in reply["step"]["result"]["findings"])
    if function == "maintenance":
        return reply["SweepFailures"] == 0
    if function == "notifier":
        return reply == {}
    if function == "indexer":
        return reply["TextsWaiting"] == 0 and "EmbeddingFailures" not in reply
    return 200 <= reply["statusCode"] < 300 and '"error"' not in reply["body"][:40]
