"""Prints the template as CloudFormation would see it. It runs in SAM's environment."""

import json
import sys
from pathlib import Path

from samcli.yamlhelper import yaml_parse
from samtranslator.translator.transform import transform

root = Path(sys.argv[1])
template = yaml_parse((root / "template.yaml").read_text())
nested = {}
# What `sam deploy` does once it has uploaded each part.
for resource in template["Resources"].values():
    properties = resource.get("Properties", {})
    for name in properties.keys() & {"CodeUri", "ContentUri"}:
        properties[name] = f"s3://bucket/{properties[name]}"
    if path := properties.get("Location"):
        properties["Location"] = f"https://bucket.s3.amazonaws.com/{path}"
        nested[properties["Location"]] = yaml_parse((root / path).read_text())

json.dump({"root": transform(template, {}, None), "nested": nested}, sys.stdout)
