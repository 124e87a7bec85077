// Included first in every file of a ThreadSanitizer build. Protobuf's headers would otherwise add a
// field to each message, which those that the packaged library makes do not have.
#pragma once

#include "absl/base/config.h"

#undef ABSL_HAVE_THREAD_SANITIZER
