#include "net/entry_count.h"

#include <google/protobuf/io/coded_stream.h>

#include "core/limits.h"
#include "core/wire/wire_format.h"

namespace tensorcmp {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;

// Of the types that our messages have.
WireType WireTypeFor(const FieldDescriptor& field) {
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) return WireType::kLength;
  return field.type() == FieldDescriptor::TYPE_DOUBLE ? WireType::kFixed64 : WireType::kVarint;
}

// An entry is what parsing allocates for: a message, an item of a list or an unknown field.
class EntryCounter {
 public:
  explicit EntryCounter(CodedInputStream& input) : input_(input) {}

  bool is_over() const { return entries_ > kMaxMessageEntries; }

  // Returns false if the bytes are malformed or the count is over.
  bool Walk(const Descriptor& type) {
    while (const uint32_t tag = input_.ReadTag()) {
      const FieldDescriptor* field = type.FindFieldByNumber(FieldNumberOf(tag));
      const WireType form = WireTypeOf(tag);
      const bool has_length = form == WireType::kLength;
      // A field in the wrong form is kept as an unknown one.
      const bool is_plain = field != nullptr && !field->is_repeated() &&
                            field->message_type() == nullptr && form == WireTypeFor(*field);
      entries_ += is_plain ? 0 : 1;
      if (is_over()) return false;
      if (!(has_length && field != nullptr ? Enter(*field) : SkipValue(input_, form))) {
        return false;
      }
    }
    return input_.ConsumedEntireMessage();
  }

 private:
  bool Enter(const FieldDescriptor& field) {
    int size = 0;
    if (!input_.ReadVarintSizeAsInt(&size)) return false;
    if (field.message_type() == nullptr) {
      if (field.is_packable()) entries_ += size;  // Each byte may be a number.
      return !is_over() && input_.Skip(size);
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
  if (!counter.is_over()) return Malformed(type);
  return absl::ResourceExhaustedError(
      absl::StrCat("a message has more than the limit of ", kMaxMessageEntries,
                   " entries (pairs, values, axes and the like); send values as data, or stream"));
}

absl::Status Malformed(const Descriptor& type) {
  return Invalid("a message is not a ", type.full_name(), ", or has text that is not UTF-8");
}

}  // namespace tensorcmp
