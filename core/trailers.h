// The gRPC metadata that the server and its clients agree on.
#pragma once

namespace tensorcmp {

// Comes with every status of Compare and CompareStream that the server itself sends, as opposed to
// those that gRPC makes up for a lost connection. The call's handles are then closed.
inline constexpr char kReleasedTrailer[] = "tensorcmp-released";

}  // namespace tensorcmp
