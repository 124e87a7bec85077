#include "client/lib/recorded_run.h"

#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "base/file.h"
#include "base/sha256.h"
#include "client/lib/job.h"

namespace tensorcmp {
namespace {

std::string AbsoluteText(const std::string& path) {
  std::error_code ignored;
  return AsUtf8(std::filesystem::absolute(path, ignored).lexically_normal());
}

}  // namespace

absl::Status AddLabel(std::string_view key, std::string_view value, v1::Run& run) {
  constexpr int kMaxLabels = 1000;
  if (key.empty()) return Invalid("a label needs a key, as in commit=4f2a");
  if (std::ranges::count(run.labels(), key, &v1::Label::key) > 0) {
    return Invalid("the label ", Quoted(key), " is given twice");
  }
  if (run.labels_size() == kMaxLabels || key.size() + value.size() > kMaxNameBytes) {
    return Invalid("the limit is ", kMaxLabels, " labels of ", kMaxNameBytes, " bytes");
  }
  v1::Label& label = *run.add_labels();
  label.set_key(AsUtf8(std::string(key)));
  label.set_value(AsUtf8(std::string(value)));
  return absl::OkStatus();
}

std::string LabelOf(const v1::Run& run, std::string_view key) {
  const auto found = std::ranges::find(run.labels(), key, &v1::Label::key);
  return found == run.labels().end() ? "" : found->value();
}

void NotePolicy(const Policy& policy, v1::Run& run) {
  run.set_policy(AbsoluteText(policy.path));
  run.set_policy_sha256(policy.sha256);
}

absl::StatusOr<v1::InputFile> DescribeFile(const std::string& path) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<const File> opened, File::Open(path));
  v1::InputFile file;
  file.set_path(AbsoluteText(path));
  file.set_size_bytes(opened->size());
  file.set_modified_nanos(opened->modified_nanos());
  return file;
}

void RecordedRun::AddFile(std::string_view role, const std::string& path, bool is_in_plan) {
  absl::StatusOr<v1::InputFile> file = DescribeFile(path);
  if (!file.ok()) return;
  file->set_role(role);
  if (!is_in_plan)
    absl::StrAppend(&file_stamps_, file->size_bytes(), " ", file->modified_nanos(), " ");
  files_.Add(*std::move(file));
}

absl::Status RecordedRun::Compare(Client& client, Pairing& pairing, const v1::Options& options,
                                  std::optional<ShardChoice> shard, Results& results,
                                  const Progress& progress) {
  TENSORCMP_RETURN_IF_ERROR(
      shard ? CompareShard(client, pairing.pairs, options, *shard, results, progress)
            : client.CompareInto(results, pairing.pairs, options, progress));
  std::set<std::string> backends;
  results.ForEach([&](size_t, const v1::Summary& summary) { backends.insert(summary.backend()); });
  backends.erase("");
  run_.set_start_time(
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(start_time_), absl::UTCTimeZone()));
  const auto elapsed = std::chrono::steady_clock::now() - start_;
  run_.set_seconds(std::round(std::chrono::duration<double, std::micro>(elapsed).count()) / 1e6);
  run_.set_version(TENSORCMP_VERSION);
  run_.set_backend(absl::StrJoin(backends, ","));
  for (const std::string& device : results.devices()) run_.add_devices(AsUtf8(device));
  run_.set_server(AsUtf8(std::string(client.address())));

  Report& head = results.mutable_head();
  for (const std::string& note : pairing.notes) head.add_notes(Printable(note));
  *head.add_runs() = std::move(run_);
  head.mutable_files()->Swap(&files_);
  return results.status();
}

absl::Status RecordedRun::CompareShard(Client& client, std::vector<TensorPair>& pairs,
                                       const v1::Options& options, ShardChoice shard,
                                       Results& results, const Progress& progress) {
  TENSORCMP_RETURN_IF_ERROR(CheckOptions(options).status());
  if (pairs.empty()) return Invalid("there are no tensors to compare");
  run_.set_shard(shard.text());
  v1::Shard part;
  part.set_index(shard.index);
  part.set_count(shard.count);
  part.set_pair_count(std::ssize(pairs));
  part.set_plan_sha256(PlanSha256(pairs, options));
  Sha256 stamps;
  stamps.Add(file_stamps_);
  part.set_files_sha256(stamps.Hex());
  for (const std::string& gate : options.require()) {
    if (Gate::Parse(gate)->is_total()) part.add_gates(gate);
  }

  const std::vector<size_t> positions = PairsOfShard(pairs, shard);
  for (size_t i = 0; i < positions.size(); ++i) std::swap(pairs[i], pairs[positions[i]]);
  const std::span<const TensorPair> own = std::span(pairs).first(positions.size());
  if (!own.empty()) TENSORCMP_RETURN_IF_ERROR(client.CompareInto(results, own, options, progress));
  for (size_t i = 0; i < positions.size(); ++i) {
    results.Change(
        i, [&](v1::Summary& summary) { summary.set_pair_id(static_cast<int64_t>(positions[i])); });
  }
  results.Conclude({});
  *results.mutable_head().mutable_shard() = std::move(part);
  return absl::OkStatus();
}

}  // namespace tensorcmp
