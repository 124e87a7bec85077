// Protobuf parses only whole messages. So the text is cut between the items of its long lists,
// the summaries, their mismatches and the files, and protobuf judges each piece and what is left.
#include "client/report/json_reader.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/arithmetic.h"
#include "client/formats/content.h"
#include "client/report/report.h"
#include "core/wire/known_fields.h"

namespace tensorcmp {
namespace {

constexpr size_t kPieceBytes = 256 << 10;
// This limits one list item, and also all the text outside the lists.
constexpr size_t kMaxPartBytes = 64 << 20;
constexpr int kMaxDepth = 64;

class JsonReportReader {
 public:
  explicit JsonReportReader(Results& results) : results_(results) {}

  absl::Status Feed(std::string_view text) {
    for (const char c : text) TENSORCMP_RETURN_IF_ERROR(TakeChar(c));
    if (text_.size() <= kMaxPartBytes) return absl::OkStatus();
    return Invalid("a part of it is larger than the limit of 64 MiB");
  }

  absl::Status Finish() {
    Report rest;
    TENSORCMP_RETURN_IF_ERROR(Parse(absl::StripPrefix(text_, "\xEF\xBB\xBF"), rest));
    if (rest.format_version() < 1) {
      return Invalid(
          "it has no formatVersion, so it is no report of tensorcmp compare --format json");
    }
    if (rest.format_version() > kReportFormatVersion) {
      return Invalid("its format version is ", rest.format_version(),
                     ", and this tensorcmp reads up to ", kReportFormatVersion,
                     "; use a newer one");
    }
    TENSORCMP_RETURN_IF_ERROR(Within("it is damaged, or from a newer tensorcmp", unknown_));
    TakeSummaries(rest);
    const bool gates_hold = std::ranges::all_of(rest.total().gates(), &v1::GateResult::passed);
    if ((stored_ == 0 && !rest.has_shard()) || rest.verdict() == v1::VERDICT_UNSPECIFIED ||
        lacks_verdict_ || worst_ > rest.verdict() ||
        (rest.verdict() == v1::VERDICT_PASS && !gates_hold)) {
      return Invalid("it has no summaries, or its verdict does not follow from them");
    }
    results_.mutable_head().MergeFrom(rest);
    return absl::OkStatus();
  }

 private:
  // Tracks one of the long lists.
  struct List {
    std::string_view opening;
    int depth;
    size_t start = 0;  // Its items begin here in `text_`. It is 0 outside the list.
  };

  absl::Status TakeChar(char c) {
    if (c == '\0') {
      return Invalid("it has zero bytes, so it is binary or UTF-16; a report is JSON in UTF-8");
    }
    if (is_in_string_) {
      is_in_string_ = is_escaped_ || c != '"';
      is_escaped_ = !is_escaped_ && c == '\\';
    } else if (absl::ascii_isspace(c)) {
      // Space after punctuation means nothing, and would hide a list's opening.
      if (!text_.empty() && absl::StrContains("{}[],:\" \n", text_.back())) return absl::OkStatus();
    } else if (c == ',') {
      return TakeComma();
    } else if (c == ']' || c == '}') {
      for (List* list : {&summaries_, &mismatches_, &files_}) {
        if (list->depth == depth_) list->start = 0;
      }
      --depth_;
    } else {
      is_in_string_ = c == '"';
    }
    text_ += c;
    return !is_in_string_ && (c == '[' || c == '{') ? Descend() : absl::OkStatus();
  }

  absl::Status Descend() {
    if (++depth_ > kMaxDepth) {
      return Invalid("it has more than the limit of ", kMaxDepth, " levels of nesting");
    }
    const auto opens = [&](const List& list) {
      return depth_ == list.depth && text_.ends_with(list.opening);
    };
    if (opens(summaries_)) summaries_.start = text_.size();
    if (opens(files_)) files_.start = text_.size();
    if (opens(mismatches_) && summaries_.start != 0) mismatches_.start = text_.size();
    return absl::OkStatus();
  }

  absl::Status TakeComma() {
    const auto is_in = [&](const List& list) { return list.start != 0 && depth_ == list.depth; };
    if (is_in(summaries_)) {
      Report piece;
      TENSORCMP_RETURN_IF_ERROR(Cut(summaries_, piece));
      TakeSummaries(piece);
    } else if (is_in(mismatches_) && text_.size() - mismatches_.start >= kPieceBytes) {
      v1::Summary piece;
      TENSORCMP_RETURN_IF_ERROR(Cut(mismatches_, piece));
      results_.AddMismatches(stored_, std::move(*piece.mutable_mismatches()));
    } else if (is_in(files_) && text_.size() - files_.start >= kPieceBytes) {
      Report piece;
      TENSORCMP_RETURN_IF_ERROR(Cut(files_, piece));
      results_.mutable_head().MergeFrom(piece);
    } else {
      text_ += ',';
    }
    return absl::OkStatus();
  }

  // Removes the list's items so far from the text, and parses them into `piece`.
  absl::Status Cut(const List& list, google::protobuf::Message& piece) {
    const std::string json =
        absl::StrCat("{", list.opening, std::string_view(text_).substr(list.start), "]}");
    const bool is_empty = text_.size() == list.start;
    text_.resize(list.start);
    return is_empty ? Invalid("it is no JSON report: a list has a stray comma")
                    : Parse(json, piece);
  }

  // An error about unknown fields is deferred, since a newer format version would explain it.
  absl::Status Parse(std::string_view json, google::protobuf::Message& message) {
    using google::protobuf::util::JsonStringToMessage;
    absl::Status known = JsonStringToMessage(json, &message);
    if (!known.ok()) {
      message.Clear();
      TENSORCMP_RETURN_IF_ERROR(
          Within("it is no JSON report",
                 JsonStringToMessage(json, &message, {.ignore_unknown_fields = true})));
    }
    known.Update(CheckAllKnown(message));
    unknown_.Update(known);
    return absl::OkStatus();
  }

  void TakeSummaries(Report& piece) {
    for (v1::Summary& summary : *piece.mutable_summaries()) {
      lacks_verdict_ |= summary.verdict() == v1::VERDICT_UNSPECIFIED;
      worst_ = std::max(worst_, summary.verdict());
      results_.Put(stored_++, std::move(summary));
    }
    piece.clear_summaries();
  }

  Results& results_;
  std::string text_;  // This holds what has not been cut out.
  bool is_in_string_ = false, is_escaped_ = false;
  int depth_ = 0;
  List summaries_{R"("summaries":[)", 2}, mismatches_{R"("mismatches":[)", 4},
      files_{R"("files":[)", 2};
  size_t stored_ = 0;
  bool lacks_verdict_ = false;
  v1::Verdict worst_ = v1::VERDICT_UNSPECIFIED;
  absl::Status unknown_;
};

}  // namespace

absl::Status ReadJsonReport(google::protobuf::io::ZeroCopyInputStream& json, Results& results) {
  const DefaultArithmetic arithmetic;
  JsonReportReader reader(results);
  const void* data = nullptr;
  for (int size = 0; json.Next(&data, &size);) {
    TENSORCMP_RETURN_IF_ERROR(
        reader.Feed({static_cast<const char*>(data), static_cast<size_t>(size)}));
  }
  return reader.Finish();
}

absl::Status ReadReportFile(const std::string& path, Results& results) {
  const absl::StatusOr<Content> content = Content::OfFile(path);
  if (!content.ok()) return Within(path, content.status());
  ContentStream stream(*content);
  const absl::Status status = ReadJsonReport(stream, results);
  return Within(path, stream.status().ok() ? status : stream.status());
}

absl::Status CheckHasResults(const ReportView& report) {
  if (report.size() != 1) return absl::OkStatus();
  const std::shared_ptr<const v1::Summary> only = report.summary(0);
  if (only->has_pair_id() || !only->has_error()) return absl::OkStatus();
  return Invalid("it has no results: ", only->error().message());
}

absl::StatusOr<Report> ParseJsonReport(std::string_view json) {
  const DefaultArithmetic arithmetic;
  Results results(Results::Storage::kInMemory);
  JsonReportReader reader(results);
  TENSORCMP_RETURN_IF_ERROR(reader.Feed(json));
  TENSORCMP_RETURN_IF_ERROR(reader.Finish());
  return std::move(results.mutable_head());
}

}  // namespace tensorcmp
