package rocketmqtest_test

import (
	"fmt"
	"log"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

func ExampleCluster_Advance() {
	cluster, err := rocketmqtest.New()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	reminder := &rocketmq.Message{Topic: "reminders", Body: []byte("pay"), DeliverAt: time.Now().Add(time.Hour)}
	if err := cluster.Seed(reminder); err != nil {
		log.Print(err)
		return
	}
	fmt.Println(len(cluster.Records("reminders")))
	cluster.Advance(time.Hour)
	fmt.Println(len(cluster.Records("reminders")))
	// Output:
	// 0
	// 1
}
