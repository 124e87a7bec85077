// Collects a report as its parts arrive. The report need not fit in memory.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/summary/report_builder.h"

namespace tensorcmp {

class Spool;

using Mismatches = google::protobuf::RepeatedPtrField<v1::Element>;

// The report formats read a report through this interface, possibly several times.
class ReportView {
 public:
  virtual ~ReportView() = default;

  // Returns the verdict, the total and the notes. The summaries may be absent.
  virtual const Report& head() const = 0;
  virtual size_t size() const = 0;
  // The summary may lack its mismatches.
  virtual std::shared_ptr<const v1::Summary> summary(size_t index) const = 0;
  // Gives a summary's listed mismatches in order, in batches that are not empty.
  virtual void ForEachBatch(size_t index,
                            absl::FunctionRef<void(const Mismatches&)> visit) const = 0;
  // An error means that something was missing from what the calls above gave.
  virtual absl::Status status() const { return absl::OkStatus(); }
  // Returns how long the comparison took, or 0 if that is not known.
  virtual double seconds() const { return 0; }

  // Returns the view of every tensor, if this one shows only some, or has them in another order.
  virtual const ReportView& whole() const { return *this; }
  // Returns the figure that has put the tensors in order, or null.
  virtual const Figure* sorted_by() const { return nullptr; }

  void ForEach(absl::FunctionRef<void(size_t index, const v1::Summary&)> visit) const {
    for (size_t i = 0; i < size(); ++i) visit(i, *summary(i));
  }
};

// Views a report, which must outlive it.
class WholeReportView final : public ReportView {
 public:
  explicit WholeReportView(const Report& report) : report_(report) {}

  const Report& head() const override { return report_; }
  size_t size() const override { return report_.summaries_size(); }
  std::shared_ptr<const v1::Summary> summary(size_t index) const override;
  void ForEachBatch(size_t index, absl::FunctionRef<void(const Mismatches&)> visit) const override;

 private:
  const Report& report_;
};

// Pairs may arrive in any order, and different pairs from different threads. Read it afterwards.
class Results final : public ReportView {
 public:
  // kOnDisk keeps about 100 bytes in memory for each pair, and the rest in a temporary file.
  enum class Storage : uint8_t { kInMemory, kOnDisk };

  explicit Results(Storage storage);
  ~Results() override;

  // Call this before Put. These mismatches are listed ahead of those in the pair's summary.
  void AddMismatches(size_t index, Mismatches mismatches);
  // Call this when a pair is started again.
  void DropMismatches(size_t index);
  // A summary with an error drops the earlier mismatches.
  void Put(size_t index, v1::Summary summary);
  // `change` must leave the mismatches alone.
  void Change(size_t index, absl::FunctionRef<void(v1::Summary&)> change);
  // Works out the verdict and the total.
  void Conclude(std::span<const Gate> total_gates);

  // Notes the hardware that has compared some pairs, as Backend::description gives it.
  void AddDevice(const std::string& description);
  const std::set<std::string>& devices() const { return devices_; }

  // With kInMemory, this is the whole report.
  Report& mutable_head() { return report_; }
  void set_seconds(double seconds) { seconds_ = seconds; }

  const Report& head() const override { return report_; }
  size_t size() const override;
  std::shared_ptr<const v1::Summary> summary(size_t index) const override;
  void ForEachBatch(size_t index, absl::FunctionRef<void(const Mismatches&)> visit) const override;
  absl::Status status() const override { return status_; }
  double seconds() const override { return seconds_; }

 private:
  struct Extent {
    int64_t offset = 0, size = 0;
  };
  struct Stored {
    Extent summary;
    std::vector<Extent> batches;
  };

  // These two add entries as needed. The caller holds the mutex.
  v1::Summary& SummaryAt(size_t index);
  Stored& StoredAt(size_t index);
  Extent Store(const google::protobuf::Message& message);
  void Load(Extent extent, google::protobuf::Message& message) const;

  const std::unique_ptr<Spool> spool_;  // It is null with kInMemory.
  std::mutex mutex_;  // It guards the next three only until every pair has arrived.
  Report report_;
  std::vector<Stored> stored_;
  std::set<std::string> devices_;
  mutable absl::Status status_;
  double seconds_ = 0;
};

}  // namespace tensorcmp
