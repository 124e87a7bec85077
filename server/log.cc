#include "server/log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "server/receive.h"

namespace tensorcmp {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMaxQueuedLines = 8192;
constexpr size_t kMaxTextBytes = 2000;

struct Output {
  LogLevel min_level;
  bool json;
  std::shared_ptr<spdlog::details::thread_pool> writer;
  std::shared_ptr<spdlog::logger> logger;
};

// This is null when the server is embedded. It is never destroyed, as threads log until the end.
Output* output = nullptr;

std::string Sanitized(std::string_view text) { return Printable(text.substr(0, kMaxTextBytes)); }

Json ToJson(const std::string& text) { return Sanitized(text); }
Json ToJson(auto number) { return number; }

class GrpcSink final : public absl::LogSink {
 public:
  void Send(const absl::LogEntry& entry) override {
    if (ConsumeTracerLine(entry.text_message())) return;
    if (entry.log_severity() < absl::LogSeverity::kWarning) return;
    Log(LogLevel::kWarning, absl::StrCat("gRPC: ", entry.text_message()));
  }
};

}  // namespace

void Log(LogLevel level, std::string_view message, const LogFields& fields) {
  if (output == nullptr || level < output->min_level) return;
  const std::string time =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone());
  const std::string_view level_name = kLogLevelNames[static_cast<size_t>(level)];
  Json object = {{"time", time}, {"level", level_name}, {"message", Sanitized(message)}};
  std::string text = absl::StrCat(time, " ", level_name, " ", Sanitized(message));
  for (const auto& [key, value] : fields) {
    object[key] = std::visit([](const auto& held) { return ToJson(held); }, value);
    // Text is quoted as in JSON, so that it cannot pass for further fields.
    absl::StrAppend(&text, " ", key, "=", object[key].dump());
  }
  output->logger->log(spdlog::level::info, output->json ? object.dump() : text);
}

void StartLog(LogLevel min_level, bool json) {
  auto writer = std::make_shared<spdlog::details::thread_pool>(kMaxQueuedLines, 1);
  auto logger =
      std::make_shared<spdlog::async_logger>("", std::make_shared<spdlog::sinks::stderr_sink_st>(),
                                             writer, spdlog::async_overflow_policy::overrun_oldest);
  logger->set_pattern("%v");
  logger->set_error_handler([](const std::string&) {});  // There is nowhere to report errors.
  output = new Output{min_level, json, std::move(writer), std::move(logger)};

  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  static auto* const sink = new GrpcSink;
  absl::AddLogSink(sink);
  TraceFailedReads();
}

bool FinishLog() {
  if (output == nullptr) return true;
  // The writer's destructor waits for its thread.
  std::packaged_task<void()> finish([] { output->writer.reset(); });
  const std::future<void> finished = finish.get_future();
  std::thread(std::move(finish)).detach();
  return finished.wait_for(std::chrono::seconds(2)) == std::future_status::ready;
}

}  // namespace tensorcmp
