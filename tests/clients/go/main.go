// This program uses go-redis as applications do, over RESP2 and RESP3.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"reflect"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// Only a failing check takes this long, so it is generous.
	patience = time.Minute
	pause    = 20 * time.Millisecond
)

var ctx = context.Background()

type check[Client any] struct {
	name string
	run  func(Client)
}

var checks = []check[*redis.Client]{
	{"types", types},
	{"pipelines", pipelines},
	{"transactions", transactions},
	{"scripts", scripts},
	{"consumer groups", consumerGroups},
	{"pub/sub", pubsub},
}

func main() {
	log.SetFlags(log.Lshortfile)
	isCluster := flag.Bool("cluster", false, "the server is the first of three nodes")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatalf("usage: %s [-cluster] PORT (of a server whose keys may be deleted)", os.Args[0])
	}
	address := "127.0.0.1:" + flag.Arg(0)
	if *isCluster {
		checkCluster(address)
	} else {
		open := func(protocol int) *redis.Client { return connect(address, protocol) }
		run(2, checks, open)
		run(3, checks, open)
	}
	fmt.Println("All checks passed.")
}

// run gives each check a client of its own. The first failure ends the program.
func run[Client io.Closer](protocol int, checks []check[Client], open func(int) Client) {
	for _, check := range checks {
		fmt.Printf("RESP%d: %s\n", protocol, check.name)
		deadline := time.AfterFunc(patience, func() { log.Fatal("stuck after ", patience) })
		client := open(protocol)
		check.run(client)
		succeed(client.Close())
		deadline.Stop()
	}
}

func connect(address string, protocol int) *redis.Client {
	client := redis.NewClient(&redis.Options{
		Addr:        address,
		Protocol:    protocol,
		DB:          2,
		ReadTimeout: patience,
		// Without retries, a connection that the server drops is a failure.
		MaxRetries: -1,
	})
	succeed(client.FlushAll(ctx).Err())
	// The library falls back to RESP2 in silence.
	expect(must(client.ClientInfo(ctx).Result()).Resp, protocol)
	return client
}

// fail ends the program, and names the line that called fail's caller.
func fail(format string, values ...any) {
	_ = log.Output(3, fmt.Sprintf(format, values...))
	os.Exit(1)
}

func succeed(err error) {
	if err != nil {
		fail("%v", err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		fail("%v", err)
	}
	return value
}

func expect[T any](actual, expected T) {
	if !reflect.DeepEqual(actual, expected) {
		fail("got %+v, expected %+v", actual, expected)
	}
}

// until polls until the condition holds. The deadline of the check bounds it.
func until(condition func() bool) {
	for !condition() {
		time.Sleep(pause)
	}
}
