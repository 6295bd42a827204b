"""Prints the template as CloudFormation would see it, and what cfn-lint knows of AWS. It runs in
SAM's environment."""

import json
import re
import shlex
import sys
from importlib.resources import files
from pathlib import Path

from cfnlint.schema import PROVIDER_SCHEMA_MANAGER
from samcli.cli.types import CfnParameterOverridesType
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

# For each type of resource, the properties that cannot change without replacing it.
create_only = {}
for kind in {
    resource["Type"] for stack in nested.values() for resource in stack["Resources"].values()
}:
    schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", kind).schema
    create_only[kind] = [path.split("/")[2] for path in schema.get("createOnlyProperties", ())]

# The sizes that AWS's price list has for each Region.
offered = {}
for name, file in {
    "CacheNodeType": "aws_elasticache_cachecluster/cachenodetype_enum.json",
    "DatabaseClass": "aws_rds_dbinstance/dbinstanceclass_enum.json",
}.items():
    regions = json.loads((files("cfnlint") / "data/schemas/extensions" / file).read_text())
    regions.pop("description", None)
    offered[name] = {
        r: re.findall(r'"(\w+\.t\w+\.\w+)"', json.dumps(v)) for r, v in regions.items()
    }

# SAM has a parser of its own for what follows --parameter-overrides.
parsed = [
    CfnParameterOverridesType().convert(shlex.split(text), None, None) for text in sys.argv[2:]
]

facts = {"create_only": create_only, "offered": offered, "parsed": parsed}
json.dump({"root": transform(template, {}, None), "nested": nested} | facts, sys.stdout)
