package main

// The cluster client, on three nodes. docs/testing.md says what the variables do.

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

const clusterKeys = 300

// One for each node.
var tags = []string{"{this}", "{away}", "{that}"}

var clusterChecks = []check[*redis.ClusterClient]{
	{"spreading", spreading},
	{"hash tags", hashTags},
	{"pipelines", clusterPipelines},
	{"transactions", clusterTransactions},
	{"scripts", clusterScripts},
	{"sharded pub/sub", shardedPubsub},
}

var cuedChecks = []check[*redis.ClusterClient]{
	{"a dead node", aDeadNode},
	{"a fourth node", aFourthNode},
}

func checkCluster(address string) {
	open := func(protocol int) *redis.ClusterClient { return connectCluster(address, protocol) }
	run(2, clusterChecks, open)
	run(3, clusterChecks, open)
	if os.Getenv("VSOCKV_CUES") != "" {
		run(3, cuedChecks, open)
	}
}

func connectCluster(address string, protocol int) *redis.ClusterClient {
	options := &redis.ClusterOptions{
		Addrs: []string{address}, Protocol: protocol, DialTimeout: patience, ReadTimeout: patience,
	}
	if ca := os.Getenv("VSOCKV_CA"); ca != "" {
		options.TLSConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		expect(options.TLSConfig.RootCAs.AppendCertsFromPEM(must(os.ReadFile(ca))), true)
	}
	client := redis.NewClusterClient(options)
	succeed(client.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		return node.FlushAll(ctx).Err()
	}))
	return client
}

func item(number int) string {
	return "item:" + strconv.Itoa(number)
}

func nodesWithKeys(client *redis.ClusterClient) int32 {
	var count atomic.Int32
	succeed(client.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		count.Add(int32(min(1, must(node.DBSize(ctx).Result()))))
		return nil
	}))
	return count.Load()
}

func spreading(client *redis.ClusterClient) {
	for number := range clusterKeys {
		succeed(client.Set(ctx, item(number), number, 0).Err())
		expect(must(client.Get(ctx, item(number)).Int()), number)
	}
	expect(must(client.DBSize(ctx).Result()), clusterKeys)
	expect(nodesWithKeys(client), 3)
	// The library parses these replies strictly.
	expect(len(must(client.ClusterSlots(ctx).Result())), 3)
	expect(must(client.ClusterShards(ctx).Result())[0].Nodes[0].Health, "online")
}

func hashTags(client *redis.ClusterClient) {
	for _, tag := range tags {
		succeed(client.MSet(ctx, tag+"a", 1, tag+"b", 2).Err())
		succeed(client.Rename(ctx, tag+"a", tag+"c").Err())
		expect(must(client.MGet(ctx, tag+"b", tag+"c").Result()), []any{"2", "1"})
		slot := int(must(client.ClusterKeySlot(ctx, tag).Result()))
		expect(must(client.ClusterCountKeysInSlot(ctx, slot).Result()), 2)
	}
	expect(redis.HasErrorPrefix(client.Rename(ctx, tags[0], tags[2]).Err(), "CROSSSLOT"), true)
}

// incrementAll adds 1 to keys on all nodes in one pipeline, and expects each to become `count`.
func incrementAll(client *redis.ClusterClient, count int64) {
	replies := must(client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for number := range clusterKeys {
			pipe.Incr(ctx, item(number))
		}
		return nil
	}))
	expect(len(replies), clusterKeys)
	for _, reply := range replies {
		expect(reply.(*redis.IntCmd).Val(), count)
	}
}

func clusterPipelines(client *redis.ClusterClient) {
	incrementAll(client, 1)
	incrementAll(client, 2)
}

func clusterTransactions(client *redis.ClusterClient) {
	for _, tag := range tags {
		both := func(pipe redis.Pipeliner) error {
			pipe.Incr(ctx, tag+"a")
			return pipe.Incr(ctx, tag+"b").Err()
		}
		expect(len(must(client.TxPipelined(ctx, both))), 2)
		disturbed := func(tx *redis.Tx) error {
			succeed(client.Incr(ctx, tag+"a").Err())
			_, err := tx.TxPipelined(ctx, both)
			return err
		}
		expect(client.Watch(ctx, disturbed, tag+"a"), error(redis.TxFailedErr))
		expect(must(client.MGet(ctx, tag+"a", tag+"b").Result()), []any{"2", "1"})
	}
}

func clusterScripts(client *redis.ClusterClient) {
	add := redis.NewScript("return redis.call('INCRBY', KEYS[1], ARGV[1])")
	succeed(client.ScriptFlush(ctx).Err())
	for _, tag := range tags {
		expect(must(add.Run(ctx, client, []string{tag}, 3).Int()), 3)
		expect(must(add.EvalSha(ctx, client, []string{tag}, 3).Int()), 6)
	}
	stray := client.Eval(ctx, "return redis.call('GET', ARGV[1])", tags[:1], tags[2]).Err()
	expect(redis.HasErrorPrefix(stray, "Script attempted to access a non local key"), true)
}

func shardedPubsub(client *redis.ClusterClient) {
	for _, tag := range tags {
		listener := client.SSubscribe(ctx, tag)
		subscribed := &redis.Subscription{Kind: "ssubscribe", Channel: tag, Count: 1}
		expect(must(listener.Receive(ctx)), any(subscribed))
		expect(must(client.SPublish(ctx, tag, "text").Result()), 1)
		expect(*must(listener.ReceiveMessage(ctx)), redis.Message{Channel: tag, Payload: "text"})
		succeed(listener.SUnsubscribe(ctx, tag))
		expect(must(listener.Receive(ctx)).(*redis.Subscription).Count, 0)
		succeed(listener.Close())
	}
}

// cue asks the suite for something, and gives a probe that says whether it is done.
func cue(client *redis.ClusterClient, action string) func() bool {
	fmt.Println("cue:", action)
	return func() bool { return client.Get(ctx, "{this}done").Val() == action }
}

func aDeadNode(client *redis.ClusterClient) {
	for _, tag := range tags {
		succeed(client.Set(ctx, tag, 1, 0).Err())
	}
	until(cue(client, "kill"))
	err := client.Get(ctx, tags[2]).Err()
	expect(err != nil && err != redis.Nil, true)
	for _, tag := range tags[:2] {
		expect(must(client.Incr(ctx, tag).Result()), 2)
	}
	until(cue(client, "restart"))
	until(func() bool { return client.Get(ctx, tags[2]).Val() == "1" })
}

func aFourthNode(client *redis.ClusterClient) {
	var rounds int64
	write := func() bool {
		rounds++
		incrementAll(client, rounds)
		return true
	}
	write()
	isDone := cue(client, "grow")
	until(func() bool { return write() && isDone() })
	until(func() bool { return write() && nodesWithKeys(client) == 4 })
}
