// ioredis's cluster client, on three nodes. docs/testing.md says what the variables do.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Cluster } from "ioredis";
import { address, fail, PATIENCE_MS, passed, run, until } from "./harness.js";

// One for each node.
const [THIS, AWAY, THAT] = ["{this}", "{away}", "{that}"];
const TAGS = [THIS, AWAY, THAT];
const KEYS = Array.from({ length: 300 }, (_, number) => `item:${number}`);

/**
 * @param {2 | 3} protocol
 * @param {import("ioredis").ClusterOptions} options
 */
async function connect(protocol, options = {}) {
  const ca = process.env.VSOCKV_CA;
  const tls = ca ? { ca: readFileSync(ca) } : undefined;
  const redisOptions = { protocol, tls, connectTimeout: PATIENCE_MS };
  const patient = { slotsRefreshTimeout: PATIENCE_MS, redisOptions };
  const client = new Cluster([address], { ...patient, ...options }).on("error", fail);
  await once(client, "ready");
  return client;
}

/** @param {Cluster} client */
async function spreading(client) {
  await Promise.all(KEYS.map((key) => client.set(key, key)));
  assert.deepEqual(await Promise.all(KEYS.map((key) => client.get(key))), KEYS);
  const shares = await Promise.all(client.nodes("master").map((node) => node.keys("*")));
  assert.equal(shares.filter((share) => share.length > 0).length, 3);
  assert.deepEqual(shares.flat().sort(), KEYS.toSorted());
}

/** @param {Cluster} client */
async function hashTags(client) {
  for (const tag of TAGS) {
    await client.mset(`${tag}a`, 1, `${tag}b`, 2);
    await client.rename(`${tag}a`, `${tag}c`);
    assert.deepEqual(await client.mget(`${tag}b`, `${tag}c`), ["2", "1"]);
  }
  await assert.rejects(client.mget(THIS, THAT), /CROSSSLOT/);
}

/** @param {Cluster} client */
async function pipelines(client) {
  for (const tag of TAGS) {
    const replies = await client.pipeline(KEYS.map((key) => ["incr", tag + key])).exec();
    assert.deepEqual(replies, Array(KEYS.length).fill([null, 1]));
  }
  const automatic = await connect(2, { enableAutoPipelining: true });
  const counts = await Promise.all(KEYS.map((key, number) => automatic.incrby(key, number)));
  assert.deepEqual(counts, [...KEYS.keys()]);
  await automatic.quit();
}

/** @param {Cluster} client */
async function transactions(client) {
  for (const tag of TAGS) {
    const replies = await client.multi().incr(`${tag}a`).incrby(`${tag}b`, 2).exec();
    assert.deepEqual(replies?.flat(), [null, 1, null, 2]);
    await client.watch(`${tag}a`);
    await client.set(`${tag}a`, "theirs");
    assert.equal(await client.multi().set(`${tag}a`, "ours").exec(), null);
  }
}

/** @param {Cluster} client */
async function scripts(client) {
  const lua = "return redis.call('INCRBY', KEYS[1], ARGV[1])";
  client.defineCommand("add", { numberOfKeys: 1, lua });
  const adder = /** @type {Cluster & {add(key: string, sum: number): Promise<number>}} */ (client);
  for (const tag of TAGS) {
    assert.deepEqual([await adder.add(tag, 3), await adder.add(tag, 3)], [3, 6]);
  }
  const stray = client.eval("return redis.call('GET', ARGV[1])", 1, THIS, THAT);
  await assert.rejects(stray, /non local key/);
}

/** @param {Cluster} client */
async function shardedPubsub(client) {
  const protocol = client.options.redisOptions?.protocol ?? 2;
  const listener = await connect(protocol, { shardedSubscribers: true });
  for (const tag of TAGS) {
    await listener.ssubscribe(tag);
    const message = once(listener, "smessage");
    assert.equal(await client.spublish(tag, "text"), 1);
    assert.deepEqual((await message).slice(0, 2), [tag, "text"]);
    await listener.sunsubscribe(tag);
  }
  listener.disconnect();
}

/**
 * Asks the suite for something, and gives a probe that says whether it is done.
 * @param {Cluster} client
 * @param {string} action
 */
function cue(client, action) {
  console.log(`cue: ${action}`);
  return async () => (await client.get("{this}done")) === action;
}

/** @param {Cluster} client */
async function aDeadNode(client) {
  await Promise.all(TAGS.map((tag) => client.set(tag, 1)));
  await until(cue(client, "kill"));
  await assert.rejects(client.get(THAT));
  assert.deepEqual([await client.incr(THIS), await client.incr(AWAY)], [2, 2]);
  await until(cue(client, "restart"));
  await until(async () => (await client.get(THAT).catch(() => null)) === "1");
}

/** @param {Cluster} client */
async function aFourthNode(client) {
  let rounds = 0;
  const write = async () => {
    rounds += 1;
    const counts = await Promise.all(KEYS.map((key) => client.incr(key)));
    assert.deepEqual(new Set(counts), new Set([rounds]));
    return true;
  };
  await write();
  const isDone = cue(client, "grow");
  await until(async () => (await write()) && isDone());
  await write();
  await until(() => client.nodes("master").length === 4);
}

/** @param {2 | 3} protocol */
function opener(protocol) {
  return async () => {
    // These pauses come between the sixteen tries at a dead node.
    const client = await connect(protocol, { retryDelayOnFailover: 10 });
    await Promise.all(client.nodes("master").map((node) => node.flushall()));
    return client;
  };
}

const checks = [spreading, hashTags, pipelines, transactions, scripts, shardedPubsub];
await run("RESP2", checks, opener(2), (client) => client.quit());
await run("RESP3", checks, opener(3), (client) => client.quit());
if (process.env.VSOCKV_CUES) {
  await run("RESP3", [aDeadNode, aFourthNode], opener(3), (client) => client.quit());
}
passed();
