"""Every setting, read from `VINO_*` variables."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from vino_core.data.images import MAX_PIXELS

LOCAL_USER = "local"
NAME_PATTERN = r"^[A-Za-z0-9._-]{1,64}$"
MIB = 1 << 20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VINO_", env_ignore_empty=True, hide_input_in_errors=True)

    redis_url: SecretStr | None = None
    data_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/vino")
    weights: Path | None = None
    device: str = "auto"
    precision: Literal["auto", "int8", "bfloat16", "float32"] = "auto"
    log_format: Literal["auto", "json", "text"] = "auto"

    api_keys: SecretStr | None = None
    api_keys_file: Path | None = None
    allowed_hosts: Annotated[list[str], NoDecode] = []
    allow_open_bind: bool = False

    label_studio_url: str | None = None
    label_studio_token: SecretStr | None = None
    label_studio_user: str = LOCAL_USER

    max_body_bytes: PositiveInt = 1024 * MIB
    max_json_bytes: PositiveInt = 96 * MIB
    max_pixels: int = Field(default=MAX_PIXELS, gt=0, le=MAX_PIXELS * 2)
    max_images: PositiveInt = 64
    max_tiles: PositiveInt = 2000
    max_boxes: PositiveInt = 2000
    max_examples: PositiveInt = 20_000
    max_checked_images: PositiveInt = 2000
    max_checked_boxes: PositiveInt = 200_000
    max_labels: PositiveInt = 2000
    max_banks: PositiveInt = 1000
    max_user_bytes: PositiveInt = 4096 * MIB
    max_requests: PositiveInt = 64

    pixel_budget: PositiveInt = 110_000_000
    feature_cache_bytes: PositiveInt = 192 * MIB
    bank_cache_bytes: PositiveInt = 512 * MIB

    body_timeout: PositiveFloat = 20
    store_timeout: PositiveFloat = 5
    embed_wait: PositiveFloat = 20
    hang_timeout: PositiveFloat = 120

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return value.lower().replace(",", " ").split() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _keys_are_readable(self) -> Self:
        if (self.api_keys or self.api_keys_file) and not self.users_by_key:
            raise ValueError("VINO_API_KEYS or VINO_API_KEYS_FILE is set but holds no key; expected user:key,user:key")
        return self

    @property
    def shared(self) -> bool:
        """Whether there are several users, each of whom must leave room for the others."""
        return len(set(self.users_by_key.values())) > 1

    @cached_property
    def users_by_key(self) -> dict[str, str]:
        text = self.api_keys.get_secret_value() if self.api_keys else ""
        if self.api_keys_file:
            try:
                text += "," + self.api_keys_file.read_text("utf-8-sig")
            except (OSError, UnicodeError) as error:
                raise ValueError(f"VINO_API_KEYS_FILE: cannot read {self.api_keys_file} as UTF-8 text") from error
        users: dict[str, str] = {}
        for number, pair in enumerate(filter(str.strip, re.split("[,\n]", text)), 1):
            user, _, key = (part.strip() for part in pair.partition(":"))
            if not re.fullmatch(NAME_PATTERN, user) or not re.fullmatch("[!-~]+", key) or key in users:
                raise ValueError(f"API key number {number} is malformed or repeated; expected user:key,user:key")
            users[key] = user
        return users
