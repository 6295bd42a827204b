"""The stack's `Settings` parameter, as the functions read it."""

import pytest

from memory_api.config.settings import SettingsError, load


def test_a_listed_setting_takes_effect_on_a_route(service, user):
    listed = "CHAIN_GRACE_SECS=600,READ_API_RATE_LIMIT_PER_MINUTE=7"
    service.configure(STACK_SETTINGS=listed, READ_API_RATE_LIMIT_PER_MINUTE="")
    assert user.get(user.path()).headers["x-ratelimit-limit"] == "7"


def test_a_value_keeps_its_commas_and_equals_signs_and_an_empty_one_is_unset():
    url = "https://sui.example/graphql?zones=a,b"
    listed = f"OWNER_TOKEN_TTL_SECS=,SUI_GRAPHQL_URL={url},CHAIN_GRACE_SECS=600"
    found = load({"SUI_NETWORK": "mainnet", "CHAIN_GRACE_SECS": "", "STACK_SETTINGS": listed})
    assert found.sui_graphql_url == url
    assert (found.chain_grace_secs, found.owner_token_ttl_secs) == (600, 900)


@pytest.mark.parametrize(
    ("listed", "told"),
    [
        ("CHAIN_GRACE_SEC=600", "CHAIN_GRACE_SEC. Did you mean CHAIN_GRACE_SECS?"),
        ("WALRUS_STAKING_POOL_ID=0x1", "Did you mean WALRUS_STAKING_ID?"),
        ("CHAIN_GRACE_SECS=1,OPENAI_API_KEY=hunter2", "OPENAI_API_KEY. There is no such setting"),
        ("CHAIN_GRACE_SECS=hunter2", "CHAIN_GRACE_SECS is not valid"),
        ("CHAIN_GRACE_SECS=1,hunter2", "CHAIN_GRACE_SECS is not valid"),
        ("CHAIN_GRACE_SECS=1,CHAIN_GRACE_SECS=2", "CHAIN_GRACE_SECS is set twice"),
        ("OWNER_TOKEN_TTL_SECS=1", "OWNER_TOKEN_TTL_SECS is set twice"),
        ("OWNER_TOKEN_SERVICE_CREDENTIAL=hunter2", "Use the parameter ServiceCredentialArn"),
        ("SUI_NETWORK=mainnet", "SUI_NETWORK. Use the parameter SuiNetwork"),
        ("DATABASE_SECRET_ARN=hunter2", "DATABASE_SECRET_ARN. The stack sets it"),
        ("SUI_GRAPHQL_URL=https://hunter2.example", "MEMWAL_PACKAGE_ID must be set"),
        ("hunter2", "must be NAME=value"),
    ],
)
def test_a_mistake_is_named_and_its_value_is_not_repeated(listed, told):
    with pytest.raises(SettingsError) as refusal:
        load({"STACK_SETTINGS": listed, "OWNER_TOKEN_TTL_SECS": "60"})
    assert told in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
