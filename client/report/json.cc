// The JSON report uses protobuf's mapping. Protobuf prints only whole messages, so the report is
// printed in parts, whose lists are joined into the text that the whole would have had.
#include <google/protobuf/util/json_util.h>

#include "client/report/writers.h"

namespace tensorcmp {
namespace {

absl::StatusOr<std::string> Print(const Report& report) {
  std::string json;
  TENSORCMP_RETURN_IF_ERROR(
      google::protobuf::util::MessageToJsonString(report, &json, {.add_whitespace = true}));
  return json;
}

struct SplitText {
  std::string_view before, items, after;
};

// Cuts printed text around the items of a list that is not empty. A string holds no raw newline, so
// the key's line cannot be in one.
SplitText SplitAtList(std::string_view json, std::string_view indent, std::string_view key) {
  const std::string opening = absl::StrCat("\n", indent, "\"", key, "\": [\n");
  const size_t start = json.find(opening) + opening.size();
  const size_t end = json.find(absl::StrCat("\n", indent, "]"), start);
  return {json.substr(0, start), json.substr(start, end - start), json.substr(end)};
}

SplitText SplitAtSummaries(std::string_view json) { return SplitAtList(json, " ", "summaries"); }

absl::Status WriteSummary(const ReportView& report, size_t index, TextSink out) {
  Report part;
  v1::Summary& summary = *part.add_summaries() = *report.summary(index);
  std::optional<std::string> end;
  absl::Status status;
  report.ForEachBatch(index, [&](const Mismatches& batch) {
    *summary.mutable_mismatches() = batch;
    const absl::StatusOr<std::string> json = Print(part);
    if (!json.ok()) return status.Update(json.status());
    const SplitText text = SplitAtList(SplitAtSummaries(*json).items, "   ", "mismatches");
    out(end ? ",\n" : text.before);
    out(text.items);
    end = text.after;
  });
  TENSORCMP_RETURN_IF_ERROR(status);
  if (!end) {
    TENSORCMP_ASSIGN_OR_RETURN(const std::string json, Print(part));
    end = SplitAtSummaries(json).items;
  }
  out(*end);
  return absl::OkStatus();
}

// A folder may have a million files.
absl::Status WriteFiles(const Report& head, TextSink out) {
  constexpr int kBatchFiles = 1000;
  for (int first = 0; first < head.files_size(); first += kBatchFiles) {
    Report part;
    const auto start = head.files().begin() + first;
    part.mutable_files()->Add(start, start + std::min(kBatchFiles, head.files_size() - first));
    TENSORCMP_ASSIGN_OR_RETURN(const std::string json, Print(part));
    out(first > 0 ? ",\n" : "");
    out(SplitAtList(json, " ", "files").items);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteJson(const ReportView& report, TextStyle /*style*/, TextSink out) {
  const Report& head = report.head();
  Report frame;
  frame.set_verdict(head.verdict());
  if (report.size() > 0) frame.add_summaries();
  if (head.has_total()) *frame.mutable_total() = head.total();
  frame.set_format_version(head.format_version());
  *frame.mutable_notes() = head.notes();
  *frame.mutable_runs() = head.runs();
  if (!head.files().empty()) frame.add_files();
  if (head.has_shard()) *frame.mutable_shard() = head.shard();
  TENSORCMP_ASSIGN_OR_RETURN(const std::string json, Print(frame));
  const SplitText text = report.size() > 0 ? SplitAtSummaries(json) : SplitText{.after = json};
  out(text.before);
  for (size_t i = 0; i < report.size(); ++i) {
    if (i > 0) out(",\n");
    TENSORCMP_RETURN_IF_ERROR(WriteSummary(report, i, out));
  }
  const SplitText rest =
      head.files().empty() ? SplitText{text.after} : SplitAtList(text.after, " ", "files");
  out(rest.before);
  TENSORCMP_RETURN_IF_ERROR(WriteFiles(head, out));
  out(rest.after);
  return absl::OkStatus();
}

}  // namespace tensorcmp
