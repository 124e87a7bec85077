// Refuses what a newer client could send and this build would otherwise ignore.
#pragma once

#include <google/protobuf/message.h>

#include "base/status.h"

namespace tensorcmp {

// Fails on an unknown field or enum value, at any depth.
absl::Status CheckAllKnown(const google::protobuf::Message& message);
// Fails on an unknown field of this message itself, without looking inside its submessages.
absl::Status CheckOwnFieldsKnown(const google::protobuf::Message& message);

}  // namespace tensorcmp
