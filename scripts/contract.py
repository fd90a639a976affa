"""The compiled contract, with the comments and marks that the generators read."""

from google.protobuf import descriptor_pb2 as pb
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

Message, Field = pb.DescriptorProto, pb.FieldDescriptorProto


class Contract:
    def __init__(self, descriptors: bytes) -> None:
        self.files = list(pb.FileDescriptorSet.FromString(descriptors).file)
        self.messages = {one.name: one for file in self.files for one in file.message_type}
        self.homes = {one.name: file for file in self.files for one in file.message_type}
        self.comments: dict[tuple[str, ...], str] = {}
        """By the name of a message or service, and then that of its field or method."""
        self._mark_names = {one.number: one.name for file in self.files for one in file.extension}
        for file in self.files:
            self._read_comments(file)

    def marks(self, element: Message | Field | pb.MethodDescriptorProto) -> dict[str, str]:
        """The values of the options that common.proto declares, such as `read_only` and `form`."""
        # Read as unknown fields, so that this does not depend on the code that it generates.
        return {
            name: one.data.decode() if isinstance(one.data, bytes) else one.data
            for one in UnknownFieldSet(Empty.FromString(element.options.SerializeToString()))
            if (name := self._mark_names.get(one.field_number))
        }

    def _read_comments(self, file: pb.FileDescriptorProto) -> None:
        """protoc files each comment under a path of field numbers and positions."""
        places = file.source_code_info.location
        text = {tuple(place.path): " ".join(place.leading_comments.split()) for place in places}
        for kind, member_kind in (("message_type", "field"), ("service", "method")):
            for i, parent in enumerate(getattr(file, kind)):
                path = file.DESCRIPTOR.fields_by_name[kind].number, i
                self.comments[parent.name,] = text[path]
                number = parent.DESCRIPTOR.fields_by_name[member_kind].number
                for j, member in enumerate(getattr(parent, member_kind)):
                    self.comments[parent.name, member.name] = text[*path, number, j]
