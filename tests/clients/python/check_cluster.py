"""redis-py's cluster client, on three nodes. docs/testing.md says what the variables do."""

import os
from contextlib import suppress
from functools import partial
from typing import Any

from redis.backoff import NoBackoff
from redis.cluster import RedisCluster
from redis.exceptions import ConnectionError, RedisClusterException, ResponseError, WatchError
from redis.retry import Retry

from harness import HOST, PATIENCE_SECONDS, expect, port, program, raises, run, wait_for

# One for each node.
TAGS = ["{this}", "{away}", "{that}"]
KEYS = [f"item:{number}" for number in range(300)]


def fresh(protocol: int) -> RedisCluster:
    options: dict[str, Any] = {"socket_timeout": PATIENCE_SECONDS, "decode_responses": True}
    if ca := os.environ.get("VSOCKV_CA"):
        options.update(ssl=True, ssl_ca_certs=ca, ssl_check_hostname=True)
    # Without retries, a connection that a node drops is a failure. MOVED is still followed.
    client = RedisCluster(HOST, port(), protocol=protocol, retry=Retry(NoBackoff(), 0), **options)
    client.flushall()
    return client


def spreading(client: RedisCluster) -> None:
    for key in KEYS:
        client.set(key, key)
    expect(client.mget_nonatomic(KEYS), KEYS)
    sizes = [client.dbsize(target_nodes=node) for node in client.get_primaries()]
    expect([len(sizes), sum(sizes), all(sizes)], [3, len(KEYS), True])
    expect(set(client.scan_iter("item:*")), set(KEYS))
    expect([len(client.cluster_shards()), len(client.cluster_nodes())], [3, 3])
    expect(client.delete(*KEYS), len(KEYS))


def hash_tags(client: RedisCluster) -> None:
    for tag in TAGS:
        client.mset({f"{tag}a": 1, f"{tag}b": 2})
        client.rename(f"{tag}a", f"{tag}c")
        expect(client.mget(f"{tag}b", f"{tag}c"), ["2", "1"])
        slot = client.keyslot(tag)
        expect([client.cluster_keyslot(tag), client.cluster_countkeysinslot(slot)], [slot, 2])
        expect(sorted(client.cluster_get_keys_in_slot(slot, 9)), [f"{tag}b", f"{tag}c"])


def pipelines(client: RedisCluster) -> None:
    pipeline = client.pipeline()
    for number, key in enumerate(KEYS):
        pipeline.incrby(key, number)
    expect(pipeline.execute(), list(range(len(KEYS))))


def transactions(client: RedisCluster) -> None:
    for tag in TAGS:
        with client.pipeline(transaction=True) as pipeline:
            pipeline.incr(f"{tag}a")
            pipeline.incr(f"{tag}b")
            expect(pipeline.execute(), [1, 1])
        with client.pipeline(transaction=True) as pipeline, raises(WatchError, "changed"):
            pipeline.watch(f"{tag}a")
            client.set(f"{tag}a", "theirs")
            pipeline.multi()
            pipeline.set(f"{tag}a", "ours")
            pipeline.execute()
        expect(client.get(f"{tag}a"), "theirs")


def scripts(client: RedisCluster) -> None:
    digest = client.script_load("return redis.call('INCRBY', KEYS[1], ARGV[1])")
    library = "#!lua name=checks\nredis.register_function('read', function(keys) "
    client.function_load(library + "return redis.call('GET', keys[1]) end)", replace=True)
    for tag in TAGS:
        expect(client.evalsha(digest, 1, tag, 5), 5)
        expect(client.fcall("read", 1, tag), "5")
    with raises(ResponseError, "non local key"):
        client.eval("return redis.call('GET', ARGV[1])", 1, TAGS[0], TAGS[1])


def sharded_pubsub(client: RedisCluster) -> None:
    listener = client.pubsub()

    def receive() -> dict[str, object]:
        messages = [wait_for("a message", listener.get_sharded_message) for _ in TAGS]
        return {message["channel"]: message["data"] for message in messages}

    listener.ssubscribe(*TAGS)
    expect(receive(), dict.fromkeys(TAGS, 1))
    expect([client.spublish(tag, f"to {tag}") for tag in TAGS], [1, 1, 1])
    expect(receive(), {tag: f"to {tag}" for tag in TAGS})
    listener.sunsubscribe(*TAGS)
    expect(receive(), dict.fromkeys(TAGS, 0))
    listener.close()


def cue(client: RedisCluster, action: str) -> Any:
    """Asks the suite for something, and gives a probe that says whether it is done."""
    print(f"cue: {action}", flush=True)
    return lambda: client.get("{this}done") == action


def a_dead_node(client: RedisCluster) -> None:
    def read_the_third() -> object:
        with suppress(ConnectionError, RedisClusterException):
            return client.get(TAGS[2])
        return None

    client.mset_nonatomic(dict.fromkeys(TAGS, 1))
    wait_for("the kill", cue(client, "kill"))
    expect(read_the_third(), None)
    expect([client.incr(tag) for tag in TAGS[:2]], [2, 2])
    wait_for("the restart", cue(client, "restart"))
    expect(wait_for("the node's keys", read_the_third), "1")


def a_fourth_node(client: RedisCluster) -> None:
    rounds = 0

    def write() -> bool:
        nonlocal rounds
        rounds += 1
        expect({client.incr(key) for key in KEYS[:40]}, {rounds})
        return True

    write()
    is_done = cue(client, "grow")
    wait_for("the move", lambda: write() and is_done())
    write()
    expect(len(client.get_primaries()), 4)


CHECKS = [spreading, hash_tags, pipelines, transactions, scripts, sharded_pubsub]

if __name__ == "__main__":
    with program():
        run("RESP2", CHECKS, partial(fresh, 2))
        run("RESP3", CHECKS, partial(fresh, 3))
        if os.environ.get("VSOCKV_CUES"):
            run("RESP3", [a_dead_node, a_fourth_node], partial(fresh, 3))
