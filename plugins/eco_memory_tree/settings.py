"""The settings of the memory tree."""

from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, SecretStr, field_validator

from eco_host import OptionalPath, Settings


class MemorySettings(Settings):
    env_prefix = "ECO_MEMORY_"
    model_config = ConfigDict(hide_input_in_errors=True)

    store_file: OptionalPath = Field(
        None, description="The SQLite file. Default: `ECO_HOME/memory/memory.db`."
    )
    obsidian_vault: OptionalPath = Field(
        None, description="An Obsidian vault, or a folder in one, to sync with. Empty means none."
    )
    sync_on_start: bool = Field(
        False, description="Take in the vault's changes before the memory's first use."
    )
    embedding_endpoint: str = Field(
        "", description="The URL of an OpenAI-compatible embeddings service. Empty means no vectors."
    )
    embedding_api_key: SecretStr = Field(SecretStr(""), description="Sent to that service as a bearer token.")
    embedding_model: str = Field("text-embedding-3-small", description="The model to ask that service for.")
    vector_weight: float = Field(
        0.5, ge=0, le=1, description="The share of vectors in a search: 0 is keywords alone, 1 vectors alone."
    )
    min_similarity: float = Field(
        0.2, ge=0, lt=1, description="The cosine similarity that a memory must exceed to match by its vector."
    )

    @field_validator("embedding_endpoint")
    @classmethod
    def _is_url(cls, value: str) -> str:
        url = urlsplit(value.strip())
        if value and not (url.scheme in ("http", "https") and url.hostname):
            raise ValueError("expected a URL such as http://localhost:11434/v1/embeddings")
        return value.strip()

    @field_validator("embedding_api_key", mode="before")
    @classmethod
    def _is_token(cls, value: object) -> str:
        # Checked here, because the errors of pydantic and of httpx would both quote the key.
        value = value.get_secret_value() if isinstance(value, SecretStr) else value
        key = str(value).strip() if isinstance(value, str | int) else "\n"
        if not (key.isascii() and key.isprintable()):
            raise ValueError("expected one line of ASCII text")
        return key
