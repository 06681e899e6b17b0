"""Banks in Redis 7 or later. A user's keys share a hash tag."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any
from uuid import uuid4

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from vino_server.storage.backend import TABLES, Commit, Place, Table, full, unavailable

BATCH_BYTES = 4 << 20
BATCH_FIELDS = 64
STAGING_SECONDS = 600

# A commit copies no picture or vector. They go straight into their tables, where they mean nothing until a record
# names them. Records wait under a key that expires; so do all of a new bank's tables, which are then renamed.
KEYS = """
local live = {records = KEYS[1], pictures = KEYS[2], derived = KEYS[3]}
local staged = {records = KEYS[4], pictures = KEYS[5], derived = KEYS[6]}
local current, expected = redis.call('HGET', live.records, 'revision') or '', ARGV[1]
"""
STAGE = """
if current ~= expected then return 0 end
for i = 3, #ARGV, 3 do redis.call('HSET', staged[ARGV[i]], ARGV[i + 1], ARGV[i + 2]) end
for name, key in pairs(staged) do
  if key ~= live[name] then redis.call('EXPIRE', key, ARGV[2]) end
end
return 1
"""
COMMIT = """
local summaries, bank, revision, summary, deletes_from = KEYS[7], unpack(ARGV, 2, 5)
if current == revision then return 1 end  -- Sent again after a lost reply.
if current ~= expected then return 0 end
if revision == '' then
  redis.call('UNLINK', live.records, live.pictures, live.derived)
  redis.call('HDEL', summaries, bank)
  return 1
end
for i = 6, deletes_from - 1, 2 do
  if redis.call('HEXISTS', staged[ARGV[i]], ARGV[i + 1]) == 0 then return 0 end
end
for i = tonumber(deletes_from), #ARGV, 2 do redis.call('HDEL', live[ARGV[i]], ARGV[i + 1]) end
if expected == '' then
  for name, key in pairs(staged) do
    if redis.call('PERSIST', key) == 1 then redis.call('RENAME', key, live[name]) end
  end
else
  for _, field in ipairs(redis.call('HKEYS', staged.records)) do
    redis.call('HSET', live.records, field, redis.call('HGET', staged.records, field))
  end
  redis.call('UNLINK', staged.records)
end
redis.call('HSET', live.records, 'revision', revision)
redis.call('HSET', summaries, bank, summary)
return 1
"""
# At another revision, a record may name what was put in the live tables.
UNSTAGE = """
for name, key in pairs(staged) do
  if key ~= live[name] then redis.call('UNLINK', key) end
end
if current ~= expected then return end
for i = 2, #ARGV, 2 do redis.call('HDEL', staged[ARGV[i]], ARGV[i + 1]) end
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
        live, token = [_key(place, table) for table in TABLES], uuid4().hex
        staged = [_key(place, f"staged:{token}:{table}") for table in TABLES]
        keys = [*live, *(staged[:1] + live[1:] if commit.expected else staged), _summaries_key(place.user)]
        sent: list[str] = []

        def run(script: str, *arguments: object, when_full: bool = True) -> bool:
            source = f"#!lua{' flags=allow-oom' * when_full}{KEYS}{script}"
            return bool(self.client.eval(source, len(keys), *keys, commit.expected, *arguments))

        def stage(batch: list[tuple[Table, str, bytes]]) -> bool:
            sent.extend(part for table, field, _ in batch for part in (table, field))
            return run(STAGE, STAGING_SECONDS, *chain(*batch), when_full=commit.frees)

        with _translated():
            try:
                if all(map(stage, _batches(commit.puts()))):
                    head = place.bank, commit.revision, commit.summary, 6 + len(sent)
                    if run(COMMIT, *head, *sent, *chain(*commit.deletes)):
                        return True
            except redis.ResponseError:
                with suppress(redis.RedisError):
                    run(UNSTAGE, *sent)
                raise
            run(UNSTAGE, *sent)
            return False

    def keep_derived(self, place: Place, values: dict[str, bytes]) -> None:
        pairs = [part for pair in values.items() for part in pair]
        with _translated():
            self.client.eval(KEEP_DERIVED, 2, _key(place, "records"), _key(place, "derived"), *pairs)

    def lease(self, place: Place, name: str, holder: str, seconds: float) -> bool:
        with _translated():
            return bool(self.client.eval(LEASE, 1, _key(place, f"lease:{name}"), holder, round(seconds * 1000)))

    def close(self) -> None:
        self.client.close()


def _batches(puts: Iterable[tuple[Table, str, bytes]]) -> Iterator[list[tuple[Table, str, bytes]]]:
    batch, size = [], 0
    for put in puts:
        batch.append(put)
        if (size := size + len(put[2])) > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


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
