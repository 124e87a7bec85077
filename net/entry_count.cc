#include "net/entry_count.h"

#include <google/protobuf/io/coded_stream.h>

#include "core/limits.h"
#include "core/wire/wire_format.h"

namespace tensorcmp {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;

// Handles only the field types that our messages use.
WireType WireTypeFor(const FieldDescriptor& field) {
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) return WireType::kLength;
  return field.type() == FieldDescriptor::TYPE_DOUBLE ? WireType::kFixed64 : WireType::kVarint;
}

// An entry is what parsing allocates for: a message, an item of a list or an unknown field.
class EntryCounter {
 public:
  explicit EntryCounter(CodedInputStream& input) : input_(input) {}

  bool exceeds_limit() const { return entries_ > kMaxMessageEntries; }

  // Returns false if the bytes are malformed or the count exceeds the limit.
  bool Walk(const Descriptor& type) {
    while (const uint32_t tag = input_.ReadTag()) {
      const FieldDescriptor* field = type.FindFieldByNumber(FieldNumberOf(tag));
      const WireType wire_type = WireTypeOf(tag);
      const bool has_length = wire_type == WireType::kLength;
      // The parser keeps a field with the wrong wire type as an unknown field.
      const bool is_plain = field != nullptr && !field->is_repeated() &&
                            field->message_type() == nullptr && wire_type == WireTypeFor(*field);
      entries_ += is_plain ? 0 : 1;
      if (exceeds_limit()) return false;
      const bool is_nested = has_length && field != nullptr;
      if (!(is_nested ? Enter(*field) : SkipValue(input_, wire_type))) return false;
    }
    return input_.ConsumedEntireMessage();
  }

 private:
  bool Enter(const FieldDescriptor& field) {
    int size = 0;
    if (!input_.ReadVarintSizeAsInt(&size)) return false;
    if (field.message_type() == nullptr) {
      if (field.is_packable()) entries_ += size;  // Each byte may be a number.
      return !exceeds_limit() && input_.Skip(size);
    }
    const auto [outer, depth_left] = input_.IncrementRecursionDepthAndPushLimit(size);
    return depth_left >= 0 && Walk(*field.message_type()) &&
           input_.DecrementRecursionDepthAndPopLimit(outer);
  }

  CodedInputStream& input_;
  int64_t entries_ = 0;
};

}  // namespace

absl::Status CheckEntryCount(google::protobuf::io::ZeroCopyInputStream& bytes,
                             const Descriptor& type) {
  CodedInputStream input(&bytes);
  EntryCounter counter(input);
  if (counter.Walk(type)) return absl::OkStatus();
  if (!counter.exceeds_limit()) return MalformedError(type);
  return absl::ResourceExhaustedError(
      absl::StrCat("a message has more than the limit of ", kMaxMessageEntries,
                   " entries (pairs, values, axes and the like); send values as data, or stream"));
}

absl::Status MalformedError(const Descriptor& type) {
  return Invalid("a message is not a ", type.full_name(), ", or has text that is not UTF-8");
}

}  // namespace tensorcmp
