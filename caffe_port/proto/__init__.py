"""Caffe's protobuf messages, built at run time from schema.toml. Nobody needs protoc."""
