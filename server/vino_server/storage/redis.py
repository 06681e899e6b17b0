"""Banks in Redis 7 or later. A user's keys share a hash tag."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from vino_server.storage.backend import TABLES, Commit, Place, Table, full, unavailable

BATCH_BYTES = 4 << 20
BATCH_FIELDS = 64
STAGING_SECONDS = 600

# Values are first staged under a key that expires, so a change of any size becomes visible at once.
# Moving them needs no memory, and deleting must work in a full Redis: hence allow-oom.
COMMIT = """#!lua flags=allow-oom
local tables = {records = KEYS[1], pictures = KEYS[2], derived = KEYS[3]}
local summaries, staged = KEYS[4], KEYS[5]
local bank, expected, revision, summary, count = unpack(ARGV, 1, 5)
local current = redis.call('HGET', tables.records, 'revision') or ''
if current == revision then return 1 end  -- Sent again after a lost reply.
if current ~= expected or redis.call('HLEN', staged) ~= tonumber(count) then return 0 end
if revision == '' then
  redis.call('UNLINK', tables.records, tables.pictures, tables.derived)
  redis.call('HDEL', summaries, bank)
  return 1
end
for i = 6, #ARGV, 2 do redis.call('HDEL', tables[ARGV[i]], ARGV[i + 1]) end
for _, name in ipairs(redis.call('HKEYS', staged)) do
  local table_name, field = string.match(name, '^(%a+) (.*)$')
  redis.call('HSET', tables[table_name], field, redis.call('HGET', staged, name))
  redis.call('HDEL', staged, name)
end
redis.call('HSET', tables.records, 'revision', revision)
redis.call('HSET', summaries, bank, summary)
return 1
"""
STAGE = """#!lua
for i = 2, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
redis.call('EXPIRE', KEYS[1], ARGV[1])
"""
KEEP_DERIVED = """#!lua
if redis.call('EXISTS', KEYS[1]) == 0 then return end
for i = 1, #ARGV, 2 do redis.call('HSET', KEYS[2], ARGV[i], ARGV[i + 1]) end
"""
LEASE = """#!lua flags=allow-oom
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return 1
"""

log = logging.getLogger(__name__)


class RedisBackend:
    def __init__(self, url: str, timeout: float) -> None:
        pool = redis.BlockingConnectionPool.from_url(
            url,
            max_connections=32,
            timeout=timeout,
            socket_timeout=timeout,
            socket_connect_timeout=timeout,
            retry=Retry(ConstantBackoff(0.05), 2, (redis.ConnectionError,)),
        )
        self.client: Any = redis.Redis.from_pool(pool)

    def ping(self) -> None:
        with _translated():
            self.client.ping()

    def summaries(self, user: str) -> dict[str, bytes]:
        return self._whole(_summaries_key(user))

    def records(self, place: Place) -> dict[str, bytes]:
        return self._whole(_key(place, "records"))

    def _whole(self, key: str) -> dict[str, bytes]:
        with _translated():
            return {field.decode(): value for field, value in self.client.hgetall(key).items()}

    def fields(self, place: Place, table: Table) -> list[str]:
        with _translated():
            return [field.decode() for field in self.client.hkeys(_key(place, table))]

    def get(self, place: Place, table: Table, fields: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        with _translated():
            for start in range(0, len(fields), BATCH_FIELDS):
                batch = fields[start : start + BATCH_FIELDS]
                values = self.client.hmget(_key(place, table), batch)
                found |= {field: value for field, value in zip(batch, values, strict=True) if value is not None}
        return found

    def commit(self, place: Place, commit: Commit) -> bool:
        staged = _key(place, f"staged:{uuid4().hex}")
        keys = [*(_key(place, table) for table in TABLES), _summaries_key(place.user), staged]
        deletes = [part for pair in commit.deletes for part in pair]
        with _translated():
            try:
                count = self._stage(staged, commit)
                arguments = place.bank, commit.expected, commit.revision, commit.summary, count, *deletes
                if self.client.eval(COMMIT, len(keys), *keys, *arguments):
                    return True
            except redis.ResponseError:
                with suppress(redis.RedisError):
                    self.client.unlink(staged)
                raise
            self.client.unlink(staged)
            return False

    def _stage(self, key: str, commit: Commit) -> int:
        # A change that deletes examples must go through in a full Redis, though it rewrites the bank's head.
        frees = any(table == "records" for table, _ in commit.deletes)
        batch: list[str | bytes] = []
        count = size = 0
        for table, field, value in commit.puts:
            batch += [f"{table} {field}", value]
            count, size, frees = count + 1, size + len(value), frees and table == "records"
            if size > BATCH_BYTES:
                self.client.eval(STAGE, 1, key, STAGING_SECONDS, *batch)
                batch, size = [], 0
        if batch:
            self.client.eval(
                STAGE.replace("#!lua", "#!lua flags=allow-oom") if frees else STAGE, 1, key, STAGING_SECONDS, *batch
            )
        return count

    def keep_derived(self, place: Place, values: dict[str, bytes]) -> None:
        pairs = [part for pair in values.items() for part in pair]
        with _translated():
            self.client.eval(KEEP_DERIVED, 2, _key(place, "records"), _key(place, "derived"), *pairs)

    def lease(self, place: Place, name: str, holder: str, seconds: float) -> bool:
        with _translated():
            return bool(self.client.eval(LEASE, 1, _key(place, f"lease:{name}"), holder, round(seconds * 1000)))

    def close(self) -> None:
        self.client.close()


def _key(place: Place, part: str) -> str:
    return f"vino:{{{place.user}}}:bank:{place.bank}:{part}"


def _summaries_key(user: str) -> str:
    return f"vino:{{{user}}}:banks"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except redis.OutOfMemoryError as error:
        raise full() from error
    except redis.RedisError as error:
        log.warning("Redis failed: %s", error)
        raise unavailable() from error
