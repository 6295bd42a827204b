"""Evaluates a transformed template's rules, conditions and references, for one set of parameters.

A resource's id is `<Stack.Resource>`, and an attribute is `<Stack.Resource.Attribute>`. A reference
to something that these parameters do not create is an error, as it is in CloudFormation.
"""

import re
from functools import cache

NO_VALUE = object()
PSEUDO = {
    "AWS::AccountId": "123456789012",
    "AWS::NoValue": NO_VALUE,
    "AWS::Partition": "aws",
    "AWS::Region": "ap-southeast-2",
    "AWS::StackId": "arn:aws:cloudformation:r:1:stack/name/1c2fa620-982a-11e3-aff7-50e2416294e0",
    "AWS::StackName": "memory-api-production",
    "AWS::URLSuffix": "amazonaws.com",
}


class Refused(Exception):
    pass


class Stack:
    def __init__(self, template, nested, given, prefix="", region=PSEUDO["AWS::Region"]):
        self.template, self._nested, self._prefix = template, nested, prefix
        self._region = region
        self.earlier_than = cache(self.earlier_than)
        self._child = cache(self._make_child)
        declared = template.get("Parameters", {})
        assert given.keys() <= declared.keys()
        self.parameters = {
            name: _parameter(name, spec, given[name] if name in given else spec["Default"])
            for name, spec in declared.items()
        }
        for rule in template.get("Rules", {}).values():
            if self.value(rule.get("RuleCondition", True)):
                for assertion in rule["Assertions"]:
                    if not self.value(assertion["Assert"]):
                        raise Refused(assertion["AssertDescription"])

    def resources(self):
        """Those of nested stacks too, by `Stack.Resource`."""
        found = {}
        for name, resource in self.template["Resources"].items():
            if self._exists(name):
                properties = self.value(resource.get("Properties", {}))
                found[self._prefix + name] = resource | {"Properties": properties}
                if resource["Type"] == "AWS::CloudFormation::Stack":
                    found |= self._child(name).resources()
        return found

    def earlier_than(self, name):
        """This template's resources that CloudFormation finishes before it starts on this one."""
        resource = self.template["Resources"][name]
        stated = resource.get("DependsOn", [])
        stated = {stated} if isinstance(stated, str) else {*stated}
        assert all(map(self._exists, stated)), f"{name} depends on what is not created"
        used = self._used_by(resource.get("Properties"))
        direct = stated | ({*used} & self.template["Resources"].keys())
        return direct.union(*map(self.earlier_than, direct))

    def _used_by(self, node):
        match node:
            case {"Fn::If": [condition, then, otherwise]}:
                yield from self._used_by(
                    then if self.value({"Condition": condition}) else otherwise
                )
            case {"Ref": name} | {"Fn::GetAtt": [name, *_]} | {"Fn::GetAtt": name}:
                yield name.partition(".")[0]
            case {"Fn::Sub": str(text)}:
                yield from re.findall(r"\$\{(\w+)", text)
            case dict() | list():
                for each in node.values() if isinstance(node, dict) else node:
                    yield from self._used_by(each)

    def outputs(self):
        return {name: self.value(out["Value"]) for name, out in self.template["Outputs"].items()}

    def value(self, node):
        match node:
            case list():
                return [value for value in map(self.value, node) if value is not NO_VALUE]
            case {"Ref": name}:
                return self._reference(name)
            case {"Fn::GetAtt": path}:
                return self._reference(path if isinstance(path, str) else ".".join(path))
            case {"Fn::Sub": str(text)}:
                return self._substitute(text, {})
            case {"Fn::Sub": [text, variables]}:
                return self._substitute(text, self.value(variables))
            case {"Fn::If": [condition, then, otherwise]}:
                return self.value(then if self.value({"Condition": condition}) else otherwise)
            case {"Condition": str(name)}:
                return self.value(self.template["Conditions"][name])
            case {"Fn::FindInMap": path}:
                name, row, column = self.value(path)
                return str(self.template["Mappings"][name][row][column])
            case {"Fn::Equals": [left, right]}:
                return self.value(left) == self.value(right)
            case {"Fn::Contains": [options, wanted]}:
                return self.value(wanted) in self.value(options)
            case {"Fn::Not": [operand]}:
                return not self.value(operand)
            case {"Fn::And": operands}:
                return all(self.value(operands))
            case {"Fn::Or": operands}:
                return any(self.value(operands))
            case {"Fn::Split": [separator, text]}:
                return self.value(text).split(separator)
            case {"Fn::Join": [separator, parts]}:
                return separator.join(self.value(parts))
            case {"Fn::Select": [index, options]}:
                return self.value(options)[index]
            case {"Fn::GetAZs": _}:
                return ["zone-a", "zone-b"]
            case dict():
                assert not any(key.startswith("Fn::") for key in node), node
                values = {key: self.value(value) for key, value in node.items()}
                return {key: value for key, value in values.items() if value is not NO_VALUE}
        return node

    def _exists(self, name):
        condition = self.template["Resources"][name].get("Condition")
        return condition is None or self.value({"Condition": condition})

    def _reference(self, path):
        if path in (known := PSEUDO | {"AWS::Region": self._region} | self.parameters):
            return known[path]
        name, _, attribute = path.partition(".")
        assert self._exists(name), f"{path} is used, but not created"
        if attribute.startswith("Outputs."):
            return self._child(name).outputs()[attribute.removeprefix("Outputs.")]
        return f"<{self._prefix}{path}>"

    def _substitute(self, text, variables):
        return re.sub(
            r"\$\{([\w:.]+)\}", lambda m: variables.get(m[1]) or self._reference(m[1]), text
        )

    def _make_child(self, name):
        properties = self.value(self.template["Resources"][name]["Properties"])
        template = self._nested[properties["TemplateURL"]]
        return Stack(template, self._nested, properties["Parameters"], f"{name}.", self._region)


def _parameter(name, spec, value):
    text = str(value)
    allowed = spec.get("AllowedValues", [text])
    if text not in allowed or not re.fullmatch(spec.get("AllowedPattern", ".*"), text):
        raise Refused(name)
    return text.split(",") if spec["Type"] == "CommaDelimitedList" else text
