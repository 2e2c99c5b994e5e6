"""The message classes, where pycaffe scripts look for them: ``caffe.proto.caffe_pb2.BlobProto``."""

from typing import Any

from caffe_port.proto.schema import messages

TRAIN, TEST = 0, 1


def __getattr__(name: str) -> Any:
    return getattr(messages(), name)
