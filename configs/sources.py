"""Settings for loading tools."""

from pydantic import BaseModel, Field


class SourceSettings(BaseModel):
    tools: list[str] = Field([], description="Tool sources for the command line and Studio, as given to `-t`.")
    include_tools: list[str] = Field([], description="Load only tools whose names match one of these patterns.")
    exclude_tools: list[str] = Field([], description="Leave out tools whose names match one of these patterns.")
    read_only: bool = Field(False, description="Load only tools declared as reads.")
    skip_failed_sources: bool = Field(False, description="Go on without a server that fails to start.")
