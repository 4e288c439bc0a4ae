"""Settings for loading tools."""

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat


class ApiSettings(BaseModel):
    """How to reach the API of one OpenAPI document. It names variables, and so holds no secret itself."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    base_url: str | None = Field(None, description="Where requests go, in place of the document's `servers`.")
    key_env: str | dict[str, str] | None = Field(
        None, description="The environment variable that holds the key, or one for each security scheme."
    )
    headers: dict[str, str] = Field({}, description="Headers for every request. `${NAME}` reads a variable.")
    allow_slashes: bool = Field(False, description="Accept `/` in path arguments, and send it as `%2F`.")


class SourceSettings(BaseModel):
    tools: list[str] = Field([], description="Tool sources for the command line and Studio, as given to `-t`.")
    include_tools: list[str] = Field([], description="Load only tools whose names match one of these patterns.")
    exclude_tools: list[str] = Field([], description="Leave out tools whose names match one of these patterns.")
    read_only: bool = Field(False, description="Load only tools declared as reads.")
    skip_failed_sources: bool = Field(False, description="Go on without a server that fails to start.")
    source_timeout: PositiveFloat = Field(60, description="Seconds for a server to start or a document to download.")
    apis: dict[str, ApiSettings] = Field({}, description="Base URL and credentials, by OpenAPI document path or URL.")
