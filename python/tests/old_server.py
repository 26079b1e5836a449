"""Stands in for a server of release 1, by putting that release's API in front of a real server."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from support import ROOT

RELEASE_1_CAPABILITIES = ("fleet",)


def release_1_api():
    """The descriptors that release 1 was built from."""
    data = (ROOT / "tests" / "releases" / "1" / "api.binpb").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(data).file:
        pool.Add(file)
    return pool


class OldServer(grpc.GenericRpcHandler):
    """Ignores the fields and lacks the calls that release 1 did not know, until it is upgraded."""

    def __init__(self, real_address):
        self.is_upgraded = False
        self._api = release_1_api()
        self._channel = grpc.insecure_channel(real_address)
        self._server = grpc.server(ThreadPoolExecutor(8), handlers=[self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(None).wait()
        self._channel.close()

    def service(self, details):
        # On the wire, a single message is a stream of one.
        forward = self._channel.stream_stream(details.method)
        method = None
        if not self.is_upgraded:
            service, name = details.method[1:].split("/")
            method = self._api.FindServiceByName(service).methods_by_name.get(name)
            if method is None:
                return None

        def handle(requests, context):
            known = [as_known(data, method and method.input_type) for data in requests]
            try:
                for data in forward(iter(known)):
                    yield as_known(data, method and method.output_type)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(handle)


def as_known(data, descriptor):
    """A serialized message without what `descriptor` lacks. With no descriptor, all of it."""
    if descriptor is None:
        return data
    message = message_class(descriptor).FromString(data)
    message.DiscardUnknownFields()
    if descriptor.name == "GetServerInfoResponse":
        message.capabilities[:] = RELEASE_1_CAPABILITIES
    return message.SerializeToString()


def message_class(descriptor):
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)
    return message_factory.MessageFactory(descriptor.file.pool).GetPrototype(descriptor)
