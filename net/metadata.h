// The gRPC metadata that the server and its clients agree on.
#pragma once

namespace tensorcmp {

// From the client: the prefix, and then the token.
inline constexpr char kAuthorizationHeader[] = "authorization";
inline constexpr char kBearerPrefix[] = "Bearer ";

// From the client: the milliseconds after which a stream with nothing to say sends a Heartbeat.
inline constexpr char kHeartbeatHeader[] = "tensorcmp-heartbeat-ms";

// From the server, as soon as a comparing call has a slot: the boot ID of its machine.
inline constexpr char kAdmittedHeader[] = "tensorcmp-machine";

// Comes with every status of Compare and CompareStream that the server itself sends, as opposed to
// those that gRPC makes up for a lost connection. The call's handles are then closed.
inline constexpr char kReleasedTrailer[] = "tensorcmp-released";

}  // namespace tensorcmp
