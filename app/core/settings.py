"""Settings from environment variables and `.env`."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_data_path
from pydantic import Field, HttpUrl, Json, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.core.errors import AppError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SCREENER_", env_file=".env", env_ignore_empty=True, extra="ignore")

    data_dir: Path = user_data_path("screener", appauthor=False)
    database_url: SecretStr | None = None
    model: str | None = None
    model_labels: Annotated[Json[dict[str, str]], NoDecode] = Field("{}")  # type: ignore[arg-type]

    llm_base_url: HttpUrl | None = None
    llm_model: str = "openai/gpt-oss-20b"
    llm_api_key: SecretStr | None = None
    llm_timeout_seconds: float = Field(60, gt=0)

    public_url: HttpUrl | None = None
    trusted_proxies: str = "127.0.0.1"
    session_idle_minutes: int = Field(120, gt=0)
    session_hours: int = Field(12, gt=0)
    api_calls_per_minute: int = Field(6000, gt=0)
    allow_private_webhooks: bool = False
    metrics_token: SecretStr | None = None

    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    password_sign_in: bool = True


_overrides: dict[str, Any] = {}


def configure_settings(**overrides: Any) -> None:
    """Set values for this process only. They take precedence over the environment and `.env`."""
    _overrides.update(overrides)
    get_settings.cache_clear()


@cache
def get_settings() -> Settings:
    try:
        return Settings(**_overrides)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise AppError(f"SCREENER_{str(first_error['loc'][0]).upper()}: {first_error['msg']}") from None
