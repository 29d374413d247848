"""The audit chain's settings."""

from typing import Literal

from pydantic import Field

from eco_host import AnyCase, OptionalPath, Settings


class AuditSettings(Settings):
    env_prefix = "ECO_AUDIT_"

    audit_dir: OptionalPath = Field(None, description="The log's folder. Default: `ECO_HOME/audit`.")
    key_dir: OptionalPath = Field(
        None,
        description="The folder for the signing key and the note of where the log ends, outside `auditDir`. "
        "Default: `ECO_HOME/audit-key`.",
    )
    auto_record: bool = Field(
        True,
        description="Record every tool call. When false, only the gate's denials and what is passed to the "
        "service are recorded.",
    )
    max_entries: int = Field(10_000, ge=1, description="Records in a segment. One also ends at 32 MiB.")
    durability: AnyCase[Literal["disk", "process"]] = Field(
        "disk",
        description="`disk` syncs each record before `append` returns. `process` skips the sync: "
        "a record survives a crash of the process, but not of the machine.",
    )
    checkpoint_interval: float = Field(
        10, ge=0, description="Seconds after which the next append also signs a checkpoint."
    )
