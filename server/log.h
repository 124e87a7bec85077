// Writes the server's log: one line for each event, as text or JSON.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace tensorcmp {

enum class LogLevel : uint8_t { kInfo, kWarning, kError };
inline constexpr std::array<std::string_view, 3> kLogLevelNames = {"info", "warning", "error"};

using LogFields =
    std::vector<std::pair<std::string_view, std::variant<std::string, int64_t, double>>>;

// The message and the fields may hold any bytes. The function is thread-safe.
void Log(LogLevel level, std::string_view message, const LogFields& fields = {});

// Sends the log, gRPC's included, to standard error. A thread of its own does the writing, so a
// full pipe costs the oldest waiting lines and never blocks a call. Call it once, at the start.
void StartLog(LogLevel min_level, bool json);

// Writes the waiting lines. Returns false if standard error did not take them within seconds.
bool FinishLog();

}  // namespace tensorcmp
