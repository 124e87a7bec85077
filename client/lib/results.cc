#include "client/lib/results.h"

#include "base/spool.h"

namespace tensorcmp {
namespace {

void MoveToEnd(Mismatches& from, Mismatches& to) {
  if (to.empty()) return to.Swap(&from);
  for (v1::Element& element : from) to.Add(std::move(element));
  from.Clear();
}

}  // namespace

std::shared_ptr<const v1::Summary> WholeReportView::summary(size_t index) const {
  return {std::shared_ptr<void>(), &report_.summaries(static_cast<int>(index))};
}

void WholeReportView::ForEachBatch(size_t index,
                                   absl::FunctionRef<void(const Mismatches&)> visit) const {
  const Mismatches& all = report_.summaries(static_cast<int>(index)).mismatches();
  if (!all.empty()) visit(all);
}

Results::Results(Storage storage)
    : spool_(storage == Storage::kOnDisk ? std::make_unique<Spool>() : nullptr) {}

Results::~Results() = default;

void Results::AddMismatches(size_t index, Mismatches mismatches) {
  if (mismatches.empty()) return;
  if (spool_ == nullptr) {
    const std::scoped_lock lock(mutex_);
    return MoveToEnd(mismatches, *SummaryAt(index).mutable_mismatches());
  }
  v1::MismatchBatch batch;
  batch.mutable_mismatches()->Swap(&mismatches);
  const Extent extent = Store(batch);
  const std::scoped_lock lock(mutex_);
  StoredAt(index).batches.push_back(extent);
}

void Results::DropMismatches(size_t index) {
  const std::scoped_lock lock(mutex_);
  spool_ == nullptr ? SummaryAt(index).clear_mismatches() : StoredAt(index).batches.clear();
}

void Results::Put(size_t index, v1::Summary summary) {
  if (summary.has_error()) DropMismatches(index);
  AddMismatches(index, std::exchange(*summary.mutable_mismatches(), {}));
  const Extent extent = spool_ != nullptr ? Store(summary) : Extent();
  const std::scoped_lock lock(mutex_);
  if (spool_ != nullptr) {
    StoredAt(index).summary = extent;
    return;
  }
  v1::Summary& held = SummaryAt(index);
  summary.mutable_mismatches()->Swap(held.mutable_mismatches());
  held.Swap(&summary);
}

void Results::Change(size_t index, absl::FunctionRef<void(v1::Summary&)> change) {
  if (spool_ == nullptr) return change(*report_.mutable_summaries(static_cast<int>(index)));
  v1::Summary summary;
  Load(stored_[index].summary, summary);
  change(summary);
  stored_[index].summary = Store(summary);
}

void Results::Conclude(std::span<const Gate> total_gates) {
  Totals totals;
  ForEach([&](size_t, const v1::Summary& summary) { totals.Add(summary); });
  v1::Outcome outcome = totals.Conclude(total_gates);
  report_.set_verdict(outcome.verdict());
  report_.mutable_total()->Swap(outcome.mutable_total());
  report_.set_format_version(kReportFormatVersion);
}

void Results::AddDevice(const std::string& description) {
  const std::scoped_lock lock(mutex_);
  if (!description.empty()) devices_.insert(description);
}

size_t Results::size() const {
  return spool_ == nullptr ? report_.summaries_size() : stored_.size();
}

std::shared_ptr<const v1::Summary> Results::summary(size_t index) const {
  if (spool_ == nullptr) return WholeReportView(report_).summary(index);
  const auto loaded = std::make_shared<v1::Summary>();
  Load(stored_[index].summary, *loaded);
  return loaded;
}

void Results::ForEachBatch(size_t index, absl::FunctionRef<void(const Mismatches&)> visit) const {
  if (spool_ == nullptr) return WholeReportView(report_).ForEachBatch(index, visit);
  v1::MismatchBatch batch;
  for (const Extent extent : stored_[index].batches) {
    Load(extent, batch);
    if (!batch.mismatches().empty()) visit(batch.mismatches());
  }
}

v1::Summary& Results::SummaryAt(size_t index) {
  while (std::cmp_less_equal(report_.summaries_size(), index)) report_.add_summaries();
  return *report_.mutable_summaries(static_cast<int>(index));
}

Results::Stored& Results::StoredAt(size_t index) {
  if (stored_.size() <= index) stored_.resize(index + 1);
  return stored_[index];
}

Results::Extent Results::Store(const google::protobuf::Message& message) {
  const std::string bytes = message.SerializeAsString();
  return {spool_->Append(bytes), std::ssize(bytes)};
}

void Results::Load(Extent extent, google::protobuf::Message& message) const {
  const absl::StatusOr<Bytes> bytes = spool_->Read(extent.offset, extent.size);
  if (bytes.ok() && message.ParseFromString(AsText(*bytes, extent.size))) return;
  message.Clear();
  status_.Update(bytes.status());
  status_.Update(absl::DataLossError("a result could not be read back from its temporary file"));
}

}  // namespace tensorcmp
