// Uploads an event log, trains a forecaster, forecasts and asks what-if, on a server without TLS.
//
// Usage: example HOST:PORT EVENTS.csv OUTCOME TREATMENT
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	causecast "causecast/v1"

	"google.golang.org/genproto/googleapis/longrunning"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

const chunkBytes = 1 << 20

func main() {
	address, file, outcome, treatment := os.Args[1], os.Args[2], os.Args[3], os.Args[4]
	ctx := context.Background()
	if token := os.Getenv("CAUSECAST_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	connection := must(grpc.Dial(address, grpc.WithInsecure()))
	defer connection.Close()
	forecasts := causecast.NewForecastServiceClient(connection)

	dataset := upload(ctx, causecast.NewDatasetServiceClient(connection), must(os.ReadFile(file)))
	operation := must(forecasts.TrainForecaster(ctx, &causecast.TrainForecasterRequest{
		ModelId: "from-go",
		Source:  &causecast.EventSource{Events: dataset.Name},
		Options: &causecast.ForecasterOptions{
			Outcome:    outcome,
			Treatments: &causecast.Treatments{Kinds: map[string]string{treatment: ""}},
		},
	}))
	operations := longrunning.NewOperationsClient(connection)
	for !operation.Done {
		operation = must(operations.WaitOperation(ctx, &longrunning.WaitOperationRequest{Name: operation.Name}))
	}
	if failure := operation.GetError(); failure != nil {
		log.Fatal(failure.Message)
	}

	const name = "models/from-go"
	for _, part := range all(must(forecasts.Forecast(ctx, &causecast.ForecastRequest{Name: name})).Recv) {
		for _, row := range part.Rows {
			fmt.Println("forecast", row.Date, row.Location, row.Probability)
		}
	}
	question := &causecast.WhatIfRequest{Name: name, Treatment: treatment}
	for _, part := range all(must(forecasts.WhatIf(ctx, question)).Recv) {
		for _, warning := range part.Warnings {
			log.Print(warning.Message)
		}
		for _, row := range part.Rows {
			if row.Effect == nil {
				fmt.Println("what-if", row.Date, row.Location, "unsupported")
			} else {
				fmt.Println("what-if", row.Date, row.Location, *row.Effect)
			}
		}
	}
}

func upload(ctx context.Context, datasets causecast.DatasetServiceClient, data []byte) *causecast.Dataset {
	stream := must(datasets.UploadDataset(ctx))
	header := &causecast.UploadDatasetRequest_Header{Header: &causecast.UploadHeader{Temporary: true}}
	err := stream.Send(&causecast.UploadDatasetRequest{Part: header})
	for err == nil && len(data) > 0 {
		size := len(data)
		if size > chunkBytes {
			size = chunkBytes
		}
		chunk := &causecast.UploadDatasetRequest_Chunk{Chunk: data[:size]}
		err, data = stream.Send(&causecast.UploadDatasetRequest{Part: chunk}), data[size:]
	}
	// If a send failed, this gives the server's reason.
	return must(stream.CloseAndRecv())
}

func all[Part any](receive func() (Part, error)) (parts []Part) {
	for {
		part, err := receive()
		if err == io.EOF {
			return parts
		}
		parts = append(parts, must(part, err))
	}
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
