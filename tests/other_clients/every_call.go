// Sends an empty request to each method of each service's client, and prints its status.
// The test writes `services`, a map from each name in the contract to its client's constructor.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"reflect"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func main() {
	connection, err := grpc.Dial(os.Args[1], grpc.WithInsecure())
	if err != nil {
		log.Fatal(err)
	}
	token := "Bearer " + os.Getenv("CAUSECAST_TOKEN")
	ctx := metadata.AppendToOutgoingContext(context.Background(), "authorization", token)
	for name, constructor := range services {
		client := reflect.ValueOf(constructor).Call([]reflect.Value{reflect.ValueOf(connection)})[0]
		for i := 0; i < client.NumMethod(); i++ {
			code := status.Code(call(ctx, client.Method(i)))
			fmt.Printf("%s.%s %d\n", name, client.Type().Method(i).Name, code)
		}
	}
}

func call(ctx context.Context, method reflect.Value) error {
	arguments := []reflect.Value{reflect.ValueOf(ctx)}
	if request := method.Type().In(1); request.Kind() == reflect.Pointer {
		arguments = append(arguments, reflect.New(request.Elem()))
	}
	results := method.Call(arguments)
	// A stream gives its status on the first receipt.
	for _, name := range []string{"Recv", "CloseAndRecv"} {
		if results[1].IsNil() && results[0].MethodByName(name).IsValid() {
			results = results[0].MethodByName(name).Call(nil)
		}
	}
	if err, _ := results[1].Interface().(error); err != io.EOF {
		return err
	}
	return nil
}
