"""Which chain to read, and where Walrus Memory and Walrus live on it."""

from dataclasses import dataclass, field

from memory_api.config.settings import settings
from memory_api.process import once_per_process

# Each of these can be overridden: Walrus Memory has been published afresh before, and Walrus's
# testnet is wiped from time to time.
PUBLIC_NETWORKS = {
    "mainnet": {
        "chain_identifier": "4btiuiMPvEENsttpZC7CZ53DruC3MAgfznDbASZ7DR6S",
        "url": "https://graphql.mainnet.sui.io/graphql",
        "package_id": "0xe7c16fbea0560e7057e2bf7422feaa4fb313749fc69c9e9092fac7a33b81d7f5",
        "registry_id": "0x8bf82c9e09e36b8d1c38298f68b7cb68e7b8762887e7592add9986d5e9cf199f",
        "walrus_package_id": "0xfdc88f7d7cf30afab2f82e8380d11ee8f70efb90e863d1de8616fae1bb09ea77",
        "walrus_staking_id": "0x10b9d30c28448939ce6c4d6c6e0ffce4a7f8a4ada8248bdad09ef8b70e4a3904",
    },
    "testnet": {
        "chain_identifier": "69WiPg3DAQiwdxfncX6wYQ2siKwAe6L9BZthQea3JNMD",
        "url": "https://graphql.testnet.sui.io/graphql",
        "package_id": "0x0a625e2db2af6f591a4c80a3d8551ddf11656089cc3a20c5e9e7f8fb75b9265c",
        "registry_id": "0x736aef9906798fca4460490ccdf8e8502ef170122dc26ecae32111b78c6b42dd",
        "walrus_package_id": "0xd84704c17fc870b8764832c535aa6b11f21a95cd6f5bb38a9b07d2cf42220c66",
        "walrus_staking_id": "0xbe46180321c30aab2f8b3501e24048377287fa708018a5b7c2792b35fe339ee3",
    },
}


@dataclass(frozen=True)
class Deployment:
    # A provider may put its key in the URL.
    url: str = field(repr=False)
    package_id: str
    registry_id: str
    walrus_package_id: str | None = None
    walrus_staking_id: str | None = None
    chain_identifier: str | None = None

    @property
    def account_type(self) -> str:
        return f"{self.package_id}::account::MemWalAccount"

    @property
    def registry_type(self) -> str:
        return f"{self.package_id}::account::AccountRegistry"

    @property
    def blob_type(self) -> str:
        return f"{self.walrus_package_id}::blob::Blob"


@once_per_process
def deployment() -> Deployment | None:
    """None when no chain is configured."""
    chosen = settings()
    overrides = {
        "url": chosen.sui_graphql_url,
        "package_id": chosen.memwal_package_id,
        "registry_id": chosen.memwal_registry_id,
        "walrus_package_id": chosen.walrus_package_id,
        "walrus_staking_id": chosen.walrus_staking_id,
    }
    values = PUBLIC_NETWORKS.get(chosen.sui_network or "", {}) | {
        name: value for name, value in overrides.items() if value
    }
    return Deployment(**values) if "url" in values else None
