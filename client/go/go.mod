module causecast

go 1.19
