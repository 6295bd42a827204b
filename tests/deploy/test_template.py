"""The transformed template, for each set of parameters that samconfig.toml or the docs give."""

import json
import re
import shlex
import subprocess
import tomllib
from collections import defaultdict

import pytest

from memory_api import telemetry
from memory_api.config import tls
from memory_api.config.settings import LISTABLE_NAMES, OWN_PARAMETERS, SETTING_NAMES, load
from memory_api.metrics import METRICS
from memory_api_cli import outside_checks
from memory_api_cli.server.application import routes
from tests.deploy import cloudformation
from tests.deploy.cloudformation import PSEUDO, Refused, Stack
from tests.deploy.tools import ROOT, SAM_PYTHON, make
from tests.upgrade import releases

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

GUIDE = (ROOT / "docs/deploy.md").read_text()
MONITORING = (ROOT / "docs/monitoring.md").read_text()
CONFIG = tomllib.loads((ROOT / "samconfig.toml").read_text())
OVERRIDES = [
    CONFIG["default"]["deploy"]["parameters"].get("parameter_overrides", ""),
    CONFIG["prod"]["deploy"]["parameters"]["parameter_overrides"],
    *re.findall(r"sam deploy .*--parameter-overrides (.*)", GUIDE.replace("\\\n", "")),
]
COMBINATIONS = [dict(word.split("=", 1) for word in shlex.split(text)) for text in OVERRIDES]
SIZES = {
    "dev": {"DatabaseClass": "db.t4g.micro", "BackupDays": "1", "RequestsPerSecond": "100"},
    "prod": {"DatabaseClass": "db.t4g.medium", "BackupDays": "14", "RequestsPerSecond": "1000"},
}
CHOSEN = {"DatabaseClass": "db.m7g.large", "BackupDays": "35", "RequestsPerSecond": "5000"}
BEFORE_AUTO = "3e49f89"
READ_FUNCTIONS = (
    "NamespacesFunction",
    "MemoriesFunction",
    "AgentsFunction",
    "AccessFunction",
    "WatchingFunction",
)
SCHEDULED = ("MaintenanceFunction", "IndexerFunction", "NotifierFunction")
ARN = "arn:aws:secretsmanager:us-east-1:123456789012:secret:name-AbCdEf"


class Plan:
    def __init__(self, transformed, given, **place):
        self.stack = Stack(transformed["root"], transformed["nested"], given, **place)
        self.parameters = self.stack.parameters
        self.resources = self.stack.resources()
        self.functions = self.all("Lambda::Function")
        self.is_prod = self.parameters["Environment"] == "prod"

    def all(self, kind):
        found = self.resources.items()
        return {name: r["Properties"] for name, r in found if r["Type"] == f"AWS::{kind}"}

    def of(self, reference):
        """The properties of the resource that an id or an attribute belongs to."""
        path = reference.strip("<>")
        return self.resources[path if path in self.resources else path.rpartition(".")[0]][
            "Properties"
        ]

    def variables(self, function):
        return self.functions[function]["Environment"]["Variables"]

    def sizes(self):
        """What the resources get for each parameter that can be `auto`."""
        stages = self.all("ApiGatewayV2::Stage").values()
        [throttle] = {each for stage in stages for each in stage["DefaultRouteSettings"].values()}
        found = {"RequestsPerSecond": throttle}
        for database in self.all("RDS::DBInstance").values():
            found["DatabaseClass"] = database["DBInstanceClass"]
            found["BackupDays"] = database["BackupRetentionPeriod"]
        return found

    def allowed(self, function):
        """Each action, and the resources that the function's role may use it on."""
        role = self.of(self.functions[function]["Role"])
        actions = defaultdict(set)
        for policy in (*role["Policies"], *map(self.of, role["ManagedPolicyArns"])):
            for statement in policy["PolicyDocument"]["Statement"]:
                for action in listed(statement["Action"]) * (statement["Effect"] == "Allow"):
                    actions[action].update(listed(statement["Resource"]))
        return actions


def listed(value):
    return value if isinstance(value, list) else [value]


@pytest.fixture(params=COMBINATIONS, ids=lambda given: "+".join(given) or "defaults")
def plan(transformed, request):
    return Plan(transformed, request.param)


def transform(root, *overrides):
    script = ROOT / "tests/deploy/transform.py"
    return json.loads(subprocess.check_output([SAM_PYTHON, script, root, *overrides]))


@pytest.fixture(scope="module")
def released(transformed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("template") / "release"
    releases.environment_of(BEFORE_AUTO, folder)
    return transform(folder)


def replaced(transformed, before, after):
    return {
        name
        for name, old in before.resources.items()
        for key in transformed["create_only"].get(old["Type"], ())
        if old["Properties"].get(key) != after.resources[name]["Properties"].get(key)
    }


def test_the_templates_pass_sams_lint():
    make("validate")


def test_the_docs_show_every_kind_of_stack_and_explain_every_parameter(transformed):
    shown = {name for given in COMBINATIONS for name in given}
    declared = transformed["root"]["Parameters"]
    assert {name for name in declared if name.startswith("Existing") or "Arn" in name} <= shown
    assert [name for name in declared if f"`{name}`" not in GUIDE] == []


def test_a_plain_deploy_sends_no_parameter_and_so_undoes_none():
    assert COMBINATIONS[0] == {}
    # A guided one would save every parameter in samconfig.toml.
    assert "--guided" not in "".join(re.findall(r"```sh(.*?)```", GUIDE, re.DOTALL))


def test_sam_reads_each_documented_command_as_these_tests_do(transformed):
    assert transform(ROOT, *OVERRIDES)["parsed"] == COMBINATIONS


def test_each_documented_command_gives_the_sizes_of_its_environment(plan):
    assert plan.sizes().items() <= SIZES["prod" if plan.is_prod else "dev"].items()


def test_each_documented_command_for_production_says_so_and_the_sizes_are_as_documented():
    commands = re.findall(r"--config-env prod --parameter-overrides .*", GUIDE.replace("\\\n", ""))
    assert commands
    assert all("Environment=prod" in command for command in commands)
    assert COMBINATIONS[1] == {"Environment": "prod"}, "any other would undo an operator's choice"
    for name in CHOSEN:
        assert f"| {name} | {SIZES['dev'][name]} | {SIZES['prod'][name]} |" in GUIDE.replace(
            "`", ""
        )


@pytest.mark.parametrize("environment", SIZES)
@pytest.mark.parametrize("name", CHOSEN)
def test_a_chosen_size_wins_and_leaves_the_others_alone(transformed, environment, name):
    for value in (CHOSEN[name], SIZES["dev"][name]):
        plan = Plan(transformed, {"Environment": environment, name: value})
        assert plan.sizes() == SIZES[environment] | {name: value}


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"Environment": "prod"},
        {"Environment": "prod"} | SIZES["prod"],
        {"Environment": "prod"} | CHOSEN,
        CHOSEN,
    ],
    ids=["dev", "prod with dev's sizes", "prod", "prod with its own", "dev with its own"],
)
def test_an_upgrade_keeps_a_stacks_sizes_until_it_is_given_auto(transformed, released, given):
    before = Plan(released, given)
    environment = "prod" if before.is_prod else "dev"
    # SAM sends samconfig.toml's overrides, and has CloudFormation keep every other value.
    after = Plan(transformed, before.parameters | COMBINATIONS[before.is_prod])
    assert after.sizes() == before.sizes()
    assert replaced(transformed, before, after) == set()

    freed = Plan(transformed, after.parameters | dict.fromkeys(CHOSEN, "auto"))
    assert freed.sizes() == SIZES[environment]
    assert replaced(transformed, after, freed) == set()


def test_check_knows_the_sizes_that_an_older_stack_holds(released):
    assert Plan(released, {"Environment": "prod"}).sizes() == outside_checks.DEV_VALUES


def test_the_api_serves_the_local_gateways_routes_on_the_default_stage(plan):
    api, stage = plan.of("<Api>"), plan.of("<ApiApiGatewayDefaultStage>")
    served = {}
    for path, methods in api["Body"]["paths"].items():
        for method, operation in methods.items():
            integration = operation["x-amazon-apigateway-integration"]
            assert integration["payloadFormatVersion"] == "2.0"
            assert "security" not in operation
            function = plan.of(re.search("<.*>", integration["uri"])[0])
            verb = "ANY" if method == "x-amazon-apigateway-any-method" else method.upper()
            key = "$default" if operation.get("isDefaultRoute") else f"{verb} {path}"
            served[key] = function["Code"]["S3Key"].removeprefix("functions/")

    assert served == routes(plan.parameters["AgentApi"] == "true")
    assert "admin" not in served.values()
    assert "x-amazon-apigateway-cors" not in api["Body"], "it would replace the handlers' headers"
    assert stage["StageName"] == "$default"
    assert stage["DefaultRouteSettings"].keys() == {"ThrottlingRateLimit", "ThrottlingBurstLimit"}
    assert "lambda_request_id" in json.loads(stage["AccessLogSettings"]["Format"])


def test_no_resource_policy_comes_near_lambdas_limit(plan):
    account = f"{PSEUDO['AWS::Region']}:{PSEUDO['AWS::AccountId']}"
    statements = defaultdict(list)
    for permission in plan.all("Lambda::Permission").values():
        # One that names a role, and not a service, needs no source.
        source = "" if "Role" in permission["Principal"] else permission["SourceArn"]
        # The longest names that Lambda allows.
        statement = {
            "Sid": "s" * 100,
            "Effect": "Allow",
            "Principal": {"Service": permission["Principal"]},
            "Action": permission["Action"],
            "Resource": f"arn:aws:lambda:{account}:function:{'f' * 64}",
            "Condition": {"ArnLike": {"AWS:SourceArn": source + "0123456789"}},
        }
        statements[permission["FunctionName"]].append(statement)

    assert "<AdminFunction>" not in statements
    assert max(len(json.dumps(policy)) for policy in statements.values()) < 16_000


def test_every_function_is_private_and_waits_for_the_migration(plan):
    for name, function in plan.functions.items():
        assert (function["Runtime"], function["Architectures"]) == ("python3.13", ["arm64"])
        assert len(function["VpcConfig"]["SubnetIds"]) >= 2
        assert "ReservedConcurrentExecutions" not in function
        assert any("Mcp" in layer for layer in function["Layers"]) == (name == "McpServerFunction")
        embeds = name not in (*READ_FUNCTIONS, "MaintenanceFunction", "NotifierFunction")
        assert any("Model" in layer for layer in function["Layers"]) == embeds
        if name != "AdminFunction":
            assert "Migration" in listed(plan.resources[name]["DependsOn"])
        if name not in ("AdminFunction", *SCHEDULED):
            assert function["Timeout"] < 30
    migration = plan.resources["Migration"]["Properties"]
    assert migration["Code"] == plan.functions["AdminFunction"]["Layers"][0]


def test_the_stores_are_private_encrypted_and_kept(plan):
    databases = plan.all("RDS::DBInstance")
    caches = plan.all("ElastiCache::ReplicationGroup")
    assert bool(databases) != bool(plan.parameters["ExistingDatabaseUrl"])
    assert bool(caches) != bool(plan.parameters["ExistingCacheUrl"])
    assert bool(plan.all("EC2::VPC")) != bool(plan.parameters["ExistingVpcId"])

    for database in databases.values():
        assert (database["PubliclyAccessible"], database["StorageEncrypted"]) == (False, True)
        assert plan.of(database["DBParameterGroupName"])["Parameters"]["rds.force_ssl"] == "1"
        assert int(database["BackupRetentionPeriod"]) > 0
        assert database["MultiAZ"] == str(plan.is_prod).lower()
    for cache in caches.values():
        assert cache["AtRestEncryptionEnabled"] is cache["TransitEncryptionEnabled"] is True
        assert cache["AuthToken"].startswith("{{resolve:secretsmanager:")
        settings = plan.of(cache["CacheParameterGroupName"])["Properties"]
        assert settings["maxmemory-policy"] == "noeviction"
        assert cache["AutomaticFailoverEnabled"] is cache["MultiAZEnabled"] is plan.is_prod
        assert cache["NumCacheClusters"] == 1 + plan.is_prod
        assert plan.variables("MemoriesFunction")["REDIS_URL"].startswith("rediss://")
    for name in databases:
        policies = {plan.resources[name][key] for key in ("DeletionPolicy", "UpdateReplacePolicy")}
        assert policies == {"Snapshot"}


def test_nothing_can_be_reached_by_address_and_the_stores_have_no_way_out(plan):
    rules = list(plan.all("EC2::SecurityGroupIngress").values())
    for group in plan.all("EC2::SecurityGroup").values():
        rules += group.get("SecurityGroupIngress", [])
    for rule in rules:
        assert rule["SourceSecurityGroupId"]
        assert (rule["FromPort"], rule["ToPort"]) in ((5432, 5432), (6379, 6380))

    if plan.all("EC2::VPC"):
        ways_out = {route["RouteTableId"]: route for route in plan.all("EC2::Route").values()}
        associations = plan.all("EC2::SubnetRouteTableAssociation").values()
        way_out = {a["SubnetId"]: ways_out[a["RouteTableId"]] for a in associations}
        subnets = plan.functions["AdminFunction"]["VpcConfig"]["SubnetIds"]
        gateways = {way_out[subnet]["NatGatewayId"] for subnet in subnets}
        assert len(gateways) == 1 + plan.is_prod
        assert all("GatewayId" in way_out[plan.of(nat)["SubnetId"]] for nat in gateways)
        for kind in ("RDS::DBSubnetGroup", "ElastiCache::SubnetGroup"):
            for group in plan.all(kind).values():
                assert way_out.keys().isdisjoint(group["SubnetIds"])


def test_production_requests_go_through_the_proxy_and_migrations_do_not(plan):
    proxies = plan.all("RDS::DBProxy")
    assert bool(proxies) == (plan.is_prod and not plan.parameters["ExistingDatabaseUrl"])
    for proxy in proxies.values():
        assert proxy["RequireTLS"]
        for name in plan.functions:
            variables = plan.variables(name)
            direct = name in ("AdminFunction", *SCHEDULED)
            assert ("Proxy" not in variables["DATABASE_URL"]) == direct
            known = [login["SecretArn"] for login in proxy["Auth"]]
            assert (variables["DATABASE_SECRET_ARN"] in known) != direct


def test_no_secret_is_in_the_template_an_environment_or_an_output(plan):
    for secret in plan.all("SecretsManager::Secret").values():
        assert "SecretString" not in secret
        assert secret["GenerateSecretString"]["PasswordLength"] >= 32
    assert "resolve:" not in json.dumps([plan.functions, plan.stack.outputs()])
    for name in plan.functions:
        variables = plan.variables(name)
        assert "@" not in variables["DATABASE_URL"] + variables["REDIS_URL"]
        for plain in ("OWNER_TOKEN_SECRET", "OWNER_TOKEN_SERVICE_CREDENTIAL", "SUI_GRAPHQL_HEADER"):
            assert not variables.get(plain)


def test_each_function_starts_with_its_settings(plan):
    for name in plan.functions:
        variables = plan.variables(name)
        assert variables.keys() <= set(SETTING_NAMES) - set(LISTABLE_NAMES)
        arns = {key: ARN for key, value in variables.items() if key.endswith("_ARN") and value}
        settings = load(variables | arns)
        assert settings.temporary_agents_enabled == (plan.parameters["TemporaryAgents"] == "true")
        assert settings.trusted_proxy_hops == int(plan.parameters["TrustedProxyHops"])
        assert settings.memory_os_env == "production"
        assert settings.secrets_manager_url == "https://secretsmanager.ap-southeast-2.amazonaws.com"
        for setting, value in re.findall(r"(\w+)=([^,]+)", plan.parameters["Settings"]):
            assert str(getattr(settings, setting.lower())) == value


def test_every_setting_can_be_given_without_editing_the_template(transformed):
    assert set(OWN_PARAMETERS.values()) <= transformed["root"]["Parameters"].keys()
    plan = Plan(transformed, {"Settings": ",".join(f"{name}=1" for name in LISTABLE_NAMES)})
    wired = {name for function in plan.functions for name in plan.variables(function)}
    # These come from the secrets that other settings name.
    assert set(SETTING_NAMES) - set(LISTABLE_NAMES) - wired == {
        "SUI_GRAPHQL_HEADER",
        "OIDC_CLIENT_SECRET",
    }


@pytest.mark.parametrize(
    "change",
    [
        {"Settings": "CHAIN_GRACE_SECS=soon"},
        {"AllowedOrigins": "example.com"},
        {"TrustedProxyHops": "1.5"},
        {"SuiNetwork": "mainnet"},
    ],
)
def test_a_changed_setting_is_tried_by_the_migration_before_any_route_gets_it(transformed, change):
    before, after = Plan(transformed, {}), Plan(transformed, change)
    assert after.variables("AdminFunction") != before.variables("AdminFunction")
    assert after.of("<Migration>") != before.of("<Migration>")


@pytest.mark.parametrize(
    "name",
    [
        "OWNER_TOKEN_SECRET",
        "OWNER_TOKEN_SERVICE_CREDENTIAL",
        "SUI_GRAPHQL_HEADER",
        "OIDC_CLIENT_SECRET",
        "DATABASE_URL",
        "REDIS_URL",
    ],
)
def test_a_secret_among_the_settings_is_refused_by_name_before_it_is_stored(transformed, name):
    assert name in transformed["root"]["Parameters"]["Settings"]["ConstraintDescription"]
    for listed in (f"{name}=hunter2", f"CHAIN_GRACE_SECS=1,{name}=hunter2"):
        with pytest.raises(Refused):
            Plan(transformed, {"Settings": listed})


def test_a_function_may_read_the_secrets_it_is_given_and_no_others(plan):
    for name in plan.functions:
        given = {value for key, value in plan.variables(name).items() if key.endswith("_ARN")}
        allowed = plan.allowed(name)
        assert allowed.pop("secretsmanager:GetSecretValue") == given - {""}
        if name == "AdminFunction":
            made = {f"<{secret}>" for secret in plan.all("SecretsManager::Secret")}
            assert allowed.pop("secretsmanager:PutSecretValue") <= made
            databases = {f"<{name}.DBInstanceArn>" for name in plan.all("RDS::DBInstance")}
            assert allowed.pop("rds:ModifyDBInstance", set()) == databases
        if name == "NotifierFunction":
            [sockets] = allowed.pop("execute-api:ManageConnections")
            assert ":<Sockets>/" in sockets
        model = plan.parameters["EmbeddingModel"]
        if model.startswith("amazon.") and "Model" in str(plan.functions[name]["Layers"]):
            [resource] = allowed.pop("bedrock:InvokeModel")
            assert resource.endswith(f"::foundation-model/{model}")
        for action, resources in allowed.items():
            if action.startswith("logs:"):
                assert resources == {"<FunctionLogs.Arn>"}
            else:
                assert re.fullmatch(r"kms:Decrypt|ec2:\w+(Interfaces?|Addresses|Subnets)", action)


def test_each_function_has_its_own_database_role(plan):
    def username(function):
        secret = plan.of(plan.variables(function)["DATABASE_SECRET_ARN"])["GenerateSecretString"]
        return json.loads(secret["SecretStringTemplate"])["username"]

    for name in plan.functions.keys() - {"AdminFunction"}:
        kind = "reader" if name in READ_FUNCTIONS else "writer"
        kind = "maintenance" if name in SCHEDULED else kind
        assert re.fullmatch(f"memory_api_{kind}_[0-9a-f]{{12}}", username(name))


@pytest.mark.parametrize("function", ["MaintenanceFunction", "IndexerFunction"])
def test_scheduled_work_starts_every_minute_and_rounds_never_pile_up(transformed, function):
    plan = Plan(transformed, {})
    rules = plan.all("Events::Rule").values()
    [rule] = [rule for rule in rules if rule["Targets"][0]["Arn"] == f"<{function}.Arn>"]
    assert rule["ScheduleExpression"] == "rate(1 minute)"
    assert plan.functions[function]["Timeout"] == 120
    queue = plan.of(f"<{function}EventInvokeConfig>")
    assert (queue["MaximumRetryAttempts"], queue["MaximumEventAgeInSeconds"]) == (0, 60)


def test_a_lost_link_fires_its_alarm_at_once_and_stopped_maintenance_soon_after(transformed):
    plan = Plan(transformed, {})
    broken, stalled = (plan.of(f"<Monitoring.{name}>") for name in ("FeedBroken", "SweepStalled"))
    assert broken["Period"] * broken["EvaluationPeriods"] == 60
    # A round reports when it ends, so a minute can pass with no report.
    assert broken["TreatMissingData"] == "ignore"
    assert stalled["Period"] * stalled["EvaluationPeriods"] == 15 * 60


def test_alarms_and_the_dashboard_watch_metrics_that_exist(plan):
    stack_name = plan.variables("MemoriesFunction")["STACK_NAME"]
    real = {(telemetry.METRICS_NAMESPACE, name, "Stack", stack_name) for name in METRICS}
    real |= {("AWS/ApiGateway", n, "ApiId", "<Api>") for n in ("Count", "4xx", "5xx", "Latency")}
    real.add(("AWS/RDS", "DatabaseConnectionsCurrentlySessionPinned", "ProxyName", "<Proxy.Proxy>"))

    alarms = {alarm["MetricName"]: alarm for alarm in plan.all("CloudWatch::Alarm").values()}
    assert alarms.keys() >= {"5xx", "Latency", "FailClosedRefusals", "ChainFailures", "FeedBroken"}
    assert alarms["OldestUncheckedAge"]["TreatMissingData"] == "breaching"
    for metric, alarm in alarms.items():
        assert (alarm["Namespace"], metric, *alarm["Dimensions"][0].values()) in real
        assert alarm["AlarmActions"]
        assert f"`{alarm['AlarmName'].rpartition('-')[2]}`" in MONITORING
    [dashboard] = plan.all("CloudWatch::Dashboard").values()
    widgets = json.loads(dashboard["DashboardBody"])["widgets"]
    assert {tuple(m[:4]) for w in widgets for m in w["properties"].get("metrics", ())} <= real


@pytest.mark.parametrize(
    "given",
    [
        {"ExistingVpcId": "vpc-01"},
        {"ExistingSubnetIds": "subnet-01,subnet-02"},
        {"ExistingDatabaseUrl": "postgresql://host/name"},
        {"ExistingDatabaseSecretArn": ARN},
        {"ExistingDatabaseUrl": "postgresql://me:pw@host/name", "ExistingDatabaseSecretArn": ARN},
        {
            "ExistingDatabaseUrl": "postgresql://host/n?password=pw",
            "ExistingDatabaseSecretArn": ARN,
        },
        {
            "ExistingDatabaseUrl": "postgresql://ep-a-1-pooler.c-2.us-east-2.aws.neon.tech/neondb",
            "ExistingDatabaseSecretArn": ARN,
        },
        {"ExistingCacheUrl": "rediss://:pw@host"},
        {"ExistingCacheClusterMode": "true"},
        {"RequestsPerSecond": "0"},
        {"BackupDays": "0"},
        {"BackupDays": "36"},
        {"Settings": "CHAIN_GRACE_SECS"},
        {"Settings": "CHAIN_GRACE_SECS=1 OWNER_TOKEN_TTL_SECS=2"},
        # What SAM leaves of a list with a space after its comma.
        {"Settings": "CHAIN_GRACE_SECS=1,"},
        {"SuiProviderSecretArn": ARN},
        {"OwnerTokenSecretArn": "the secret itself, pasted by mistake"},
    ],
)
def test_parameters_that_cannot_work_are_refused_before_anything_is_made(transformed, given):
    with pytest.raises(Refused):
        Plan(transformed, given)


@pytest.mark.parametrize("environment", SIZES)
def test_a_region_is_refused_just_when_it_lacks_something_and_the_named_fix_works(
    transformed, environment
):
    given = {"Environment": environment}
    defaults = Plan(transformed, given).parameters | SIZES[environment]
    offered, refused = transformed["offered"], set()
    rules = transformed["root"]["Rules"]
    with_roots = {file.stem for file in tls.ROOTS.glob("*-*.pem")}
    for region in offered["CacheNodeType"].keys() - with_roots:
        with pytest.raises(Refused, match="make rds-roots"):
            Plan(transformed, {}, region=region)
        own = {"ExistingDatabaseUrl": "postgresql://host/name", "ExistingDatabaseSecretArn": ARN}
        Plan(transformed, own, region=region)

    # As if the roots had been fetched for every Region.
    rules = {name: rule for name, rule in rules.items() if name != "RegionHasRoots"}
    refreshed = transformed | {"root": transformed["root"] | {"Rules": rules}}
    for region in offered["CacheNodeType"].keys() & offered["DatabaseClass"].keys():
        try:
            plan = Plan(refreshed, given, region=region)
        except Refused as refusal:
            name, size = re.search(r"Add (\w+)=(\S+)", str(refusal)).groups()
            assert defaults[name] not in offered[name][region]
            plan = Plan(refreshed, given | {name: size}, region=region)
            refused.add(region)
        for name, sizes in offered.items():
            assert (plan.parameters | plan.sizes())[name] in sizes[region], region
    assert refused
    for region in with_roots - refused:
        Plan(transformed, given, region=region)


def test_the_production_stack_is_prod_even_if_other_overrides_replace_its_environment(
    transformed, monkeypatch
):
    assert Plan(transformed, {"SuiNetwork": "mainnet"}).sizes() == SIZES["dev"]
    monkeypatch.setitem(cloudformation.PSEUDO, "AWS::StackName", "memory-api-prod")
    plan = Plan(transformed, {"SuiNetwork": "mainnet"})
    assert plan.sizes() == SIZES["prod"]
    assert plan.all("RDS::DBProxy")
    assert Plan(transformed, {"Environment": "dev"}).sizes() == SIZES["dev"]


def test_a_first_deploy_can_roll_back_wherever_it_fails_and_keeps_its_log(plan):
    assert plan.resources["FunctionLogs"]["DeletionPolicy"] == "Retain"
    for name in plan.all("ElastiCache::ReplicationGroup"):
        assert plan.resources[name]["DeletionPolicy"] == "Delete"
    if plan.parameters["ExistingDatabaseUrl"]:
        assert "Protection" not in plan.resources
        return

    earlier = plan.stack.earlier_than
    top = {name for name in plan.resources if "." not in name}
    assert [n for n in top - earlier("Database") if "Database" not in earlier(n)] == ["Database"]
    assert "DeletionProtection" not in plan.of("<Database.Instance>")
    # These few take seconds, and start with Monitoring, which takes a minute.
    permissions = plan.all("Lambda::Permission").keys()
    assert top - earlier("Protection") - permissions == {"Protection"}
    assert plan.of("<Protection>")["Protected"] == str(plan.is_prod).lower()


def test_each_handler_is_in_the_shared_layer_so_that_both_change_in_one_step(plan):
    for function in plan.functions.values():
        folder = function["Code"]["S3Key"]
        assert function["Handler"] == folder.replace("/", ".handlers.")


def test_dev_becomes_prod_with_a_new_cache_and_the_same_database(transformed):
    before = Plan(transformed, {})
    after = Plan(transformed, before.parameters | {"Environment": "prod"})
    assert after.sizes() == SIZES["prod"]
    assert replaced(transformed, before, after) == {"Cache.Nodes"}
    dev, prod = before.resources, after.resources
    # The functions use the old one until the new one is ready.
    [rule] = prod["Cache.Group"]["Properties"]["SecurityGroupIngress"]
    for stack in (dev, prod):
        port = stack["Cache.Nodes"]["Properties"].get("Port", 6379)
        assert rule["FromPort"] <= port <= rule["ToPort"]


def test_without_the_agent_api_only_the_read_routes_and_maintenance_are_made(transformed):
    plan = Plan(transformed, {"AgentApi": "false"})
    assert plan.functions.keys() == {*READ_FUNCTIONS, "AdminFunction", *SCHEDULED} - {
        "IndexerFunction"
    }
    api = plan.of("<Api>")
    served = {path for path, methods in api["Body"]["paths"].items() if methods}
    assert served == {route.split()[-1] for route in routes(False)}
    assert len(plan.all("Events::Rule")) == 2
    assert plan.variables("AccessFunction")["AGENT_API"] == "false"
    alarms = {alarm["MetricName"]: alarm for alarm in plan.all("CloudWatch::Alarm").values()}
    assert alarms["OldestWaitingTextAge"]["TreatMissingData"] == "notBreaching"
