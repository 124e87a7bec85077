#include "core/wire/known_fields.h"

#include <google/protobuf/unknown_field_set.h>

#include <vector>

namespace tensorcmp {

using google::protobuf::FieldDescriptor;

constexpr std::string_view kRemedy = "; the client may be newer than this server";

absl::Status CheckOwnFieldsKnown(const google::protobuf::Message& message) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return absl::OkStatus();
  return Invalid(message.GetTypeName(), " has the unknown field ", unknown.field(0).number(),
                 kRemedy);
}

absl::Status CheckAllKnown(const google::protobuf::Message& message) {
  TENSORCMP_RETURN_IF_ERROR(CheckOwnFieldsKnown(message));
  const auto* reflection = message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const int count = field->is_repeated() ? reflection->FieldSize(message, field) : 1;
    for (int i = 0; i < count && field->message_type() != nullptr; ++i) {
      TENSORCMP_RETURN_IF_ERROR(
          CheckAllKnown(field->is_repeated() ? reflection->GetRepeatedMessage(message, field, i)
                                             : reflection->GetMessage(message, field)));
    }
    for (int i = 0; i < count && field->enum_type() != nullptr; ++i) {
      const int value = field->is_repeated() ? reflection->GetRepeatedEnumValue(message, field, i)
                                             : reflection->GetEnumValue(message, field);
      if (field->enum_type()->FindValueByNumber(value) == nullptr) {
        return Invalid(field->full_name(), " has the unknown value ", value, kRemedy);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace tensorcmp
