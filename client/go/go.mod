module causecast

go 1.19

require (
	// The first version after genproto was split. An older one clashes with a newer gRPC.
	google.golang.org/genproto v0.0.0-20230530153820-e85fd2cbaebc
	google.golang.org/grpc v1.56.3
	google.golang.org/protobuf v1.33.0
)
