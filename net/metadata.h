// Names the gRPC metadata that the server and its clients agree on.
#pragma once

namespace tensorcmp {

// The client sends the prefix, followed by its token.
inline constexpr char kAuthorizationHeader[] = "authorization";
inline constexpr char kBearerPrefix[] = "Bearer ";

// The client asks for a Heartbeat whenever its stream has been quiet for this many milliseconds.
inline constexpr char kHeartbeatHeader[] = "tensorcmp-heartbeat-ms";

// The server sends its machine's boot ID as soon as a comparing call has a slot.
inline constexpr char kAdmittedHeader[] = "tensorcmp-machine";

// These come with it: the backend's hardware, and the store's capacity in bytes if it has one.
inline constexpr char kHardwareHeader[] = "tensorcmp-hardware-bin";
inline constexpr char kStoreHeader[] = "tensorcmp-store-bytes";

// The server adds this to every status of Compare and CompareStream, which tells them from those
// that gRPC makes up for a lost connection. It means that the call's handles are closed.
inline constexpr char kReleasedTrailer[] = "tensorcmp-released";

}  // namespace tensorcmp
