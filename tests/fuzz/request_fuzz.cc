// Any bytes, as a call, get an error or a whole and consistent report. The first byte chooses
// between one CompareRequest and a run of CompareStreamRequests, each after a byte with its size.
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cstdlib>

#include "core/pass/unary.h"
#include "net/entry_count.h"
#include "tests/fuzz/reports.h"

namespace tensorcmp {
namespace {

bool Parse(std::string_view bytes, google::protobuf::Message& message) {
  google::protobuf::io::ArrayInputStream input(bytes.data(), static_cast<int>(bytes.size()));
  return CheckEntryCount(input, *message.GetDescriptor()).ok() && message.ParseFromString(bytes);
}

absl::StatusOr<Report> CallUnary(Backend& backend, std::string_view bytes) {
  v1::CompareRequest request;
  if (!Parse(bytes, request)) return Invalid("malformed");
  return CompareUnary(backend, request);
}

absl::StatusOr<Report> CallStream(Backend& backend, std::string_view bytes) {
  ReportBuilder builder;
  Comparison comparison(backend, {[&](v1::CompareStreamResponse response) {
                          builder.Add(std::move(response));
                          return absl::OkStatus();
                        }});
  while (!bytes.empty()) {
    const std::string_view message = bytes.substr(1, static_cast<uint8_t>(bytes[0]));
    bytes.remove_prefix(1 + message.size());
    const auto request = std::make_shared<v1::CompareStreamRequest>();
    if (!Parse(message, *request)) break;
    TENSORCMP_RETURN_IF_ERROR(comparison.Handle(request));
    if (request->has_finish()) return builder.Finish(request->finish().pair_count()).value();
    if (message.size() % 2 == 0) TENSORCMP_RETURN_IF_ERROR(comparison.Flush());
  }
  return Invalid("unfinished");
}

void Check(std::string_view input) {
  static const std::unique_ptr<Backend> backend = MakeCpuBackend(1);
  if (input.empty()) return;
  const absl::StatusOr<Report> report =
      (input[0] % 2 == 0 ? CallUnary : CallStream)(*backend, input.substr(1));
  if (!report.ok()) return;
  CheckEveryForm(*report);
  for (const v1::Summary& summary : report->summaries()) {
    const bool passed = summary.verdict() == v1::VERDICT_PASS;
    if (report->verdict() == v1::VERDICT_PASS && !passed) abort();
    if (passed != (summary.reasons().empty() && !summary.has_error())) abort();
    if (summary.mismatches_size() > summary.mismatch_count()) abort();
  }
}

}  // namespace
}  // namespace tensorcmp

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorcmp::Check({reinterpret_cast<const char*>(data), size});
  return 0;
}
