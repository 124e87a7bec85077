// Bounds the memory that a message will take, before it is parsed.
#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include "base/status.h"

namespace tensorcmp {

// Reads one message of this type. Fails if it has more than kMaxMessageEntries, or is malformed.
absl::Status CheckEntryCount(google::protobuf::io::ZeroCopyInputStream& bytes,
                             const google::protobuf::Descriptor& type);

absl::Status MalformedError(const google::protobuf::Descriptor& type);

}  // namespace tensorcmp
