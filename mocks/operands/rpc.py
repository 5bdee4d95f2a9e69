"""gRPC with messages as plain dictionaries, declared by field number instead of generated."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

Fields = dict[str, Any]
_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {str: _Field.TYPE_STRING, int: _Field.TYPE_INT32}


class Message:
    """Each field is `name=(number, type)`. A type is str, int or a Message, in a list if it repeats."""

    def __init__(self, **fields: tuple[int, Any]) -> None:
        self._fields = fields
        file = descriptor_pb2.FileDescriptorProto(name="message.proto", syntax="proto3")
        self._describe(file.message_type.add(), "Message")
        pool = descriptor_pool.DescriptorPool()
        pool.Add(file)
        self._class = message_factory.GetMessageClass(pool.FindMessageTypeByName("Message"))

    def encode(self, fields: Fields) -> bytes:
        return bytes(json_format.ParseDict(fields, self._class()).SerializeToString())

    def decode(self, data: bytes) -> Fields:
        return dict(json_format.MessageToDict(self._class.FromString(data), preserving_proto_field_name=True))

    def _describe(self, description: Any, own_name: str) -> None:
        description.name = own_name
        for name, (number, declared) in self._fields.items():
            repeats = isinstance(declared, list)
            kind = declared[0] if repeats else declared
            label = _Field.LABEL_REPEATED if repeats else _Field.LABEL_OPTIONAL
            field = description.field.add(name=name, number=number, label=label)
            if isinstance(kind, Message):
                field.type, field.type_name = _Field.TYPE_MESSAGE, f"Field{number}"
                kind._describe(description.nested_type.add(), field.type_name)
            else:
                field.type = _SCALARS[kind]


EMPTY = Message()


def unary(request: Message, response: Message, handle: Callable[[Fields], Fields]) -> Any:
    return grpc.unary_unary_rpc_method_handler(lambda fields, _: handle(fields), request.decode, response.encode)


def streaming(response: Message, produce: Callable[[Callable[[], bool]], Iterator[Fields]]) -> Any:
    """`produce` is given a way to ask whether the caller is still there."""
    return grpc.unary_stream_rpc_method_handler(lambda _, call: produce(call.is_active), EMPTY.decode, response.encode)


def serve(address: str, service: str, methods: Mapping[str, Any]) -> Any:
    """Start a server, which runs for as long as the result is kept."""
    # gRPC shares ports by default, which would hide a collision.
    server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.so_reuseport", 0)])
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, methods)])
    try:
        server.add_insecure_port(address)
    except RuntimeError as error:
        raise SystemExit(f"cannot listen on {address}: address already in use") from error
    server.start()
    return server


def call(
    address: str, method: str, request: Message, fields: Fields, response: Message = EMPTY, waits: bool = True
) -> Fields:
    with grpc.insecure_channel(address) as channel:
        send = channel.unary_unary(method, request.encode, response.decode)
        return dict(send(fields, timeout=30 if waits else 2, wait_for_ready=waits))
